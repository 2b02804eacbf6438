"""Flow and renderings of one video file, with no store or cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from vidpipe.build.fitting import count_speeds
from vidpipe.build.flow_methods import flow_function
from vidpipe.build.renderings import AfdRecipe, AffRecipe, HsvRecipe
from vidpipe.errors import BadClipError, SourceError, require
from vidpipe.locations import Location, PathLike
from vidpipe.media.encode import FOR_DOTS, write_for_browsers
from vidpipe.media.pixels import Picture, check_short_side
from vidpipe.media.source import open_video
from vidpipe.motion.colour import percentile_of_counts
from vidpipe.store.flow_codec import at_least_one
from vidpipe.store.writing import output_file


def flow_video(video: PathLike, output: PathLike, *, method: str = "dis", **options: Any) -> None:
    """Writes an (N-1, H, W, 2) float32 `.npy` file, field by field."""
    files = _Files(video, output, ".npy", options)
    flow = flow_function(method, options)
    with files.pictures() as (pictures, _), files.output as file:
        count = 0
        for field in at_least_one(flow(pictures)):
            if count == 0:
                _write_npy_header(file, 0, field.height, field.width)
            file.write(field.dense().astype("<f4").tobytes())
            count += 1
        _write_npy_header(file, count, field.height, field.width)


def render_aff_video(video: PathLike, output: PathLike, **options: Any) -> None:
    """Writes an MP4 for browsers. Takes `short_side`, `overwrite` and `render_aff`'s options."""
    _render_from_flow(video, output, AffRecipe, **options)


def render_afd_video(video: PathLike, output: PathLike, **options: Any) -> None:
    """As `render_aff_video`. Colour noise is written at twice the size, which keeps it intact."""
    _render_from_flow(video, output, AfdRecipe, **options)


def render_hsv_video(
    video: PathLike, output: PathLike, *, scale: float | None = None, **options: Any
) -> None:
    """As `render_aff_video`. Without `scale`, it is fitted on this video."""
    files = _Files(video, output, ".mp4", options)
    if scale is None:
        with files.pictures() as (pictures, _):
            scale = percentile_of_counts(count_speeds(pictures))
    files.render(HsvRecipe(scale=scale, **options).render)


def _render_from_flow(
    video: PathLike,
    output: PathLike,
    recipe_type: Any,
    *,
    paper: bool = False,
    weights: PathLike | None = None,
    **options: Any,
) -> None:
    require(paper or weights is None, "weights are for the papers' recipe; add --paper")
    files = _Files(video, output, ".mp4", options)
    recipe, name = recipe_type(**options), Path(files.source.url).stem
    flow = flow_function("raft", {"weights": weights}) if paper else flow_function("dis", {})
    encoding: Any = (
        {"doubled": not recipe.grey} if recipe_type is AfdRecipe else {"options": FOR_DOTS}
    )
    files.render(lambda pictures: recipe.render(name, at_least_one(flow(pictures))), **encoding)


class _Files:
    """Takes `short_side` and `overwrite` out of the options."""

    def __init__(
        self, video: PathLike, output: PathLike, ending: str, options: dict[str, Any]
    ) -> None:
        self.source = source = Location.of(video)
        self._short_side = options.pop("short_side", 256)
        require(source != Location.of(output), "the output would replace the video itself")
        self.output = output_file(output, [ending], options.pop("overwrite", False))
        check_short_side(self._short_side)
        if source.size() is None:
            raise SourceError(f"{source} is not a video file. For a store, leave out -o.")

    @contextmanager
    def pictures(self) -> Iterator[tuple[Iterator[Picture], float]]:
        try:
            with self.source.open() as file, open_video(file) as video:
                yield video.pictures(self._short_side), float(video.fps)
        except BadClipError as error:
            raise BadClipError(f"{self.source}: {error}") from error

    def render(
        self, render: Callable[[Iterator[Picture]], Iterable[Picture]], **encoding: Any
    ) -> None:
        with self.pictures() as (pictures, fps), self.output as file:
            write_for_browsers(render(pictures), file, fps, **encoding)


def _write_npy_header(file: IO[bytes], count: int, height: int, width: int) -> None:
    """NumPy leaves room in a header for its first dimension to grow."""
    file.seek(0)
    header: Any = {"descr": "<f4", "fortran_order": False, "shape": (count, height, width, 2)}
    np.lib.format.write_array_header_1_0(file, header)
