"""Renderings of one video file, with no store or cluster."""

import itertools
from pathlib import Path

from vidpipe.build.recipes import AffRecipe, DisRecipe
from vidpipe.errors import BadClipError, SourceError, require
from vidpipe.locations import Location, PathLike
from vidpipe.media.encode import write_for_browsers
from vidpipe.media.source import open_video
from vidpipe.store.writing import draft, publish


def render_aff_video(
    video: PathLike,
    output: PathLike,
    *,
    dots: int = AffRecipe.dots,
    lifetime: int = AffRecipe.lifetime,
    radius: float = AffRecipe.radius,
    seed: int = 0,
    short_side: int | None = 256,
    overwrite: bool = False,
) -> None:
    """Writes an MP4 that browsers play, with as many frames as the video."""
    recipe = AffRecipe(dots=dots, lifetime=lifetime, radius=radius, seed=seed)
    source, target = Location.of(video), Location.of(output)
    require(target.url.lower().endswith(".mp4"), f"{target} must end in .mp4")
    require(source != target, "the output would replace the video itself")
    require(overwrite or not target.exists(), f"{target} exists; add --overwrite to replace it")
    require(short_side is None or short_side >= 16, "short_side must be at least 16")
    if not source.fs.isfile(source.path()):
        raise SourceError(f"{source} is not a video file. For a store, leave out -o.")
    folder, _, name = target.url.rpartition("/")
    try:
        with source.open() as file, open_video(file) as opened:
            fields = DisRecipe().fields(opened.pictures(short_side))
            first = next(fields, None)
            if first is None:
                raise BadClipError("flow needs at least two frames")
            pictures = recipe.render(Path(source.url).stem, itertools.chain([first], fields))
            with draft(Location(folder or "/"), "") as rendered:
                write_for_browsers(pictures, rendered, opened.fps)
                publish(Location(folder or "/"), rendered, name)
    except BadClipError as error:
        raise BadClipError(f"{source}: {error}") from error
