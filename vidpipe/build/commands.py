"""The public functions that add a stream to a store. Each returns the store's `info`."""

from typing import Any

from vidpipe.build.derive import derive
from vidpipe.build.fitting import training_scale
from vidpipe.build.flow_methods import flow_recipe
from vidpipe.build.recipes import DerivedRecipe, stream_for
from vidpipe.build.renderings import AfdRecipe, AffRecipe, HsvRecipe
from vidpipe.build.runner import Runner
from vidpipe.errors import require
from vidpipe.locations import PathLike
from vidpipe.store.store import Store, open_store
from vidpipe.store.summary import Summary, info

PAPER_FLOW = "flow_raft"

Target = PathLike | Store | None


def compute_flow(
    store: Target = None,
    *,
    method: str = "dis",
    parent: str = "rgb",
    name: str = "flow",
    **options: Any,
) -> Summary:
    """Optical flow of a picture stream. `options` are the job's and the method's parameters."""
    with _Job(store, options) as job:
        return job.finish(name, flow_recipe(job.store.location, method, options), parent)


def render_aff(store: Target = None, *, name: str = "aff", **options: Any) -> Summary:
    """Random dots. Takes `dots`, `lifetime`, `radius` and `seed`; `parent`, or `paper`."""
    return _render_from_flow(store, name, AffRecipe, **options)


def render_afd(store: Target = None, *, name: str = "afd", **options: Any) -> Summary:
    """Dense noise. Takes `rule`, `grey`, `grain` and `seed`; `parent`, or `paper`."""
    return _render_from_flow(store, name, AfdRecipe, **options)


def render_hsv(
    store: Target = None,
    *,
    parent: str = "rgb",
    name: str = "hsv",
    fit_split: str | None = None,
    scale: float | None = None,
    **options: Any,
) -> Summary:
    """Flow colour of a picture stream. Also takes `gate`, `weight`, `floor` and `beta`."""
    require(None in (fit_split, scale), "give either a split to fit on or a scale, not both")
    with _Job(store, options) as job:
        HsvRecipe(scale=0, **options)  # fail before fitting
        require(job.store.root == "rgb", "flow colour needs a store of videos")
        if scale is None:
            scale, fit_split = training_scale(job.store, fit_split, job.runner)
        return job.finish(name, HsvRecipe(scale=scale, fit_split=fit_split, **options), parent)


def _render_from_flow(
    store: Target,
    name: str,
    recipe_type: Any,
    *,
    parent: str = "flow",
    paper: bool = False,
    weights: PathLike | None = None,
    **options: Any,
) -> Summary:
    require(paper or weights is None, "weights are for the papers' recipe; add --paper")
    require(not paper or parent == "flow", "the papers' recipe has a flow stream of its own")
    with _Job(store, options) as job:
        recipe = recipe_type(**options)
        if paper and (weights or PAPER_FLOW not in job.store.streams):
            raft = flow_recipe(job.store.location, "raft", {"weights": weights})
            streams = job.store.streams
            streams[PAPER_FLOW] = stream_for(PAPER_FLOW, raft, "rgb", streams, job.overwrite)
        return job.finish(name, recipe, PAPER_FLOW if paper else parent)


class _Job:
    """Takes `workers`, `client`, `progress` and `overwrite` out of the options."""

    def __init__(self, target: Target, options: dict[str, Any]) -> None:
        self._target, self.overwrite = target, options.pop("overwrite", False)
        workers, client = options.pop("workers", None), options.pop("client", None)
        self.runner = Runner(workers, client, options.pop("progress", True))
        self.store = open_store(target)

    def __enter__(self) -> "_Job":
        return self

    def __exit__(self, *_error: object) -> None:
        self.runner.close()

    def finish(self, name: str, recipe: DerivedRecipe, parent: str) -> Summary:
        derive(self.store, name, recipe, parent, self.runner, self.overwrite)
        if isinstance(self._target, Store):
            self._target.refresh()
        return info(self.store)
