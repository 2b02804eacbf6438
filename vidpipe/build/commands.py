"""The public functions that add a stream to a store.

Each returns the store's `info`. With `dry_run=True` it writes nothing, and adds an `estimate`.
"""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from vidpipe.build.derive import choose_workers, derive
from vidpipe.build.estimating import estimate
from vidpipe.build.fitting import training_scale
from vidpipe.build.flow_methods import flow_recipe
from vidpipe.build.planning import plan_for
from vidpipe.build.recipes import DerivedRecipe, stream_for
from vidpipe.build.renderings import AfdRecipe, AffRecipe, HsvRecipe
from vidpipe.build.runner import Runner
from vidpipe.errors import require
from vidpipe.locations import Location, PathLike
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
    with _job(store, options) as job:
        return job.finish(name, flow_recipe(job.weights, method, options), parent)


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
    with _job(store, options) as job:
        HsvRecipe(scale=0, **options)  # fail before fitting
        require(job.store.root == "rgb", "flow colour needs a store of videos")
        if scale is None:
            scale, fit_split = training_scale(job.store, fit_split, job.runner, job.dry_run)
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
    with _job(store, options) as job:
        recipe = recipe_type(**options)
        if paper and (weights or PAPER_FLOW not in job.store.streams):
            raft = flow_recipe(job.weights, "raft", {"weights": weights})
            streams = job.store.streams
            streams[PAPER_FLOW] = stream_for(PAPER_FLOW, raft, "rgb", streams, job.overwrite)
        return job.finish(name, recipe, PAPER_FLOW if paper else parent)


@dataclass(frozen=True)
class _Job:
    store: Store
    runner: Runner
    weights: Location
    """Where a checkpoint is kept: in the store, unless this is a dry run."""
    overwrite: bool
    dry_run: bool

    def finish(self, name: str, recipe: DerivedRecipe, parent: str) -> Summary:
        plan = plan_for(self.store, name, recipe, parent, self.overwrite)
        if self.dry_run:
            choose_workers(plan, self.runner)
            return info(self.store) | {"estimate": estimate(plan, self.runner, self.weights)}
        derive(plan, self.runner)
        return info(self.store)


@contextlib.contextmanager
def _job(target: Target, options: dict[str, Any]) -> Iterator[_Job]:
    """Takes those options that concern the job, and not the recipe, out of `options`."""
    overwrite, dry_run = options.pop("overwrite", False), options.pop("dry_run", False)
    workers, client = options.pop("workers", None), options.pop("client", None)
    progress, keep_going = options.pop("progress", True), options.pop("keep_going", False)
    with Runner(workers, client, progress, keep_going) as runner:
        store = open_store(target)
        if dry_run:
            weights = Location(runner.enter_context(tempfile.TemporaryDirectory()))
        else:
            runner.hold(weights := store.location)
            store.refresh()
        yield _Job(store, runner, weights, overwrite, dry_run)
    if isinstance(target, Store):
        target.refresh()
