"""The `vidpipe` command. Each subcommand imports its work late, so that help is quick."""

import json
from pathlib import Path
from typing import Any

import click

import vidpipe
from vidpipe.cli import options
from vidpipe.cli.options import show
from vidpipe.cli.report import describe, describe_audit, describe_diff, describe_results, printable
from vidpipe.errors import UsageError, VidpipeError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click ends quietly on this one
            raise
        except (VidpipeError, OSError) as error:
            failure = click.ClickException(printable(str(error).split("\n")))
            failure.exit_code = 2 if isinstance(error, UsageError) else 1  # type: ignore[misc]
            raise failure from error


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
    epilog="Example: vidpipe ingest ucf101 && vidpipe render-aff",
)
@click.version_option(package_name="vidpipe")
def main() -> None:
    """Action-recognition datasets, from download to training batch.

    STORE defaults to the current folder if it is a store, else to the only *.vidpipe in it.
    """


@main.command(epilog="Example: vidpipe demo")
@click.argument("folder", metavar="[DIR]", default="vidpipe-demo")
@options.workers_option
def demo(folder: str, workers: int | None) -> None:
    """Run everything on drawn videos, and make a picture."""
    from vidpipe.tools.demo import run_demo

    result = run_demo(folder, workers=workers)
    shapes = ", ".join(f"{name} {shape}" for name, shape in result.batch_shapes.items())
    click.echo(f"{describe(result.summary)}\n\nLoaded a batch: {shapes}\nLook at {result.picture}")


@main.command(epilog="Example: vidpipe ingest ucf101 ~/Downloads ucf5.vidpipe --subset ucf5")
@click.argument("dataset")
@click.argument("source", default=".")
@options.store_argument
@click.option("--annotations", metavar="PATH", help="The lists, if they are not under SOURCE.")
@click.option(
    "--edition", metavar="NAME", help="Of Kinetics, Diving48 or NTU, if it is not detected."
)
@click.option("--untrimmed", is_flag=True, help="EPIC: whole videos and a table of actions.")
@click.option("--subset", metavar="NAME", help="A published subset, such as ucf5.")
@options.classes_option
@options.mirror_pairs_option
@options.short_side_option
@click.option("--fps", type=float, help="Resample videos to this rate; the rate of frame folders.")
@click.option("--crf", type=float, default=20, help="x264 quality of re-encoded videos.")
@click.option("--keep-bitstream", is_flag=True, help="Never re-encode or scale: exact but slower.")
@click.option("--intra", is_flag=True, help="Store only keyframes: faster to load, 3x the size.")
@click.option("--dry-run", is_flag=True, help="Only list: decode and write nothing.")
@options.job_options
def ingest(as_json: bool, strict: bool, **arguments: Any) -> None:
    """Make or update a store from a download.

    DATASET is ucf101, hmdb51, kinetics, ssv2, diving48, epic55, epic100, epic-domains, ntu, folder,
    csv, or MODULE:FUNCTION. SOURCE is a folder or an archive, by default the current folder. STORE
    defaults to ./DATASET.vidpipe.
    """
    show(vidpipe.ingest(**arguments), as_json=as_json, strict=strict)


@main.command(epilog="Example: vidpipe flow ucf101.vidpipe --workers 8")
@options.store_argument
@click.option("--method", type=click.Choice(["dis"]), default="dis")
@options.stream_options("rgb", "flow")
@options.job_options
def flow(as_json: bool, strict: bool, **arguments: Any) -> None:
    """Compute optical flow."""
    show(vidpipe.compute_flow(**arguments), as_json=as_json, strict=strict)


@main.command(epilog="Examples: vidpipe render-aff; vidpipe render-aff clip.avi -o dots.mp4")
@click.argument("store", metavar="[STORE|VIDEO]", required=False)
@click.option("--dots", default=500, help="How many there are.")
@click.option("--lifetime", default=8, help="Frames until a dot reappears elsewhere.")
@click.option("--radius", default=1.0, help="Of a dot, in pixels.")
@click.option("--seed", default=0)
@click.option("-o", "--output", metavar="OUT.mp4", help="Render one VIDEO to this file.")
@options.short_side_option
@options.stream_options("flow", "aff")
@options.job_options
def render_aff(store: str | None, output: str | None, **arguments: Any) -> None:
    """Render random dots that move with the flow, computing that if need be."""
    if output is None:
        if store and Path(store).is_file():
            raise UsageError(f"{store} is a file, not a store. To render it, add -o OUT.mp4.")
        _drop(arguments, ["short_side"], "without -o")
        flags = {key: arguments.pop(key) for key in ("as_json", "strict")}
        show(vidpipe.render_aff(store, **arguments), **flags)
    elif store is None:
        raise UsageError("-o needs a VIDEO to render")
    else:
        _drop(arguments, ["parent", "name", "workers", "client", "strict", "as_json"], "with -o")
        vidpipe.render_aff_video(store, output, **arguments)
        click.echo(output)


def _drop(arguments: dict[str, Any], names: list[str], when: str) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in names:
            if context.get_parameter_source(option.name) != click.core.ParameterSource.DEFAULT:
                raise UsageError(f"{option.opts[-1]} has no meaning {when}")
            del arguments[option.name]


@main.command(epilog="Example: vidpipe info ucf101.vidpipe --json")
@options.store_argument
@options.json_option
def info(store: str | None, as_json: bool) -> None:
    """Show a store's classes, splits, streams and failures."""
    show(vidpipe.info(store), as_json=as_json)


@main.command(epilog="Example: vidpipe audit k600.vidpipe --against k400.vidpipe")
@options.store_argument
@click.option("--against", metavar="STORE", help="Also look for overlap with this store.")
@click.option("--strict", is_flag=True, help="Exit with 1 if there is a problem.")
@options.json_option
def audit(store: str | None, against: str | None, strict: bool, as_json: bool) -> None:
    """Look for leaks, imbalance, odd clips and wrong counts."""
    report = vidpipe.audit(store, against)
    click.echo(json.dumps(report, indent=2) if as_json else describe_audit(report))
    if strict and report["problems"]:
        raise VidpipeError("the audit found problems, which --strict forbids")


@main.command(epilog="Example: vidpipe diff mine.vidpipe theirs.vidpipe")
@click.argument("first")
@click.argument("second")
@click.option("--strict", is_flag=True, help="Exit with 1 if they differ.")
@options.json_option
def diff(first: str, second: str, strict: bool, as_json: bool) -> None:
    """Show what two stores of a dataset do not share."""
    report = vidpipe.diff(first, second)
    click.echo(json.dumps(report, indent=2) if as_json else describe_diff(report))
    if strict and not report["same"]:
        raise VidpipeError("the stores differ, which --strict forbids")


@main.command(epilog="Example: vidpipe evaluate ucf101.vidpipe split1.npz split2.npz split3.npz")
@click.argument("paths", metavar="[STORE] SCORES...", nargs=-1, required=True)
@click.option("--split", help="The split.  [default: the one that the ids fit]")
@options.label_option
@options.streams_option
@click.option(
    "--average",
    type=click.Choice(["softmax", "logits"]),
    default="softmax",
    help="What is averaged over a clip's views.",
)
@options.json_option
def evaluate(paths: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Compute metrics from scores in NPZ, CSV or JSON files, one for each split."""
    store, *files = (None, *paths) if len(paths) == 1 or Path(paths[0]).is_file() else paths
    result = vidpipe.evaluate(store, files if files[1:] else files[0], **arguments)  # type: ignore[arg-type]
    click.echo(json.dumps(result, indent=2) if as_json else describe_results(result))


@main.command(epilog="Example: vidpipe export ucf101.vidpipe plain --format videos --streams aff")
@click.argument("paths", metavar="[STORE] OUTPUT", nargs=-1, required=True)
@click.option(
    "--format",
    type=click.Choice(["tars", "videos"]),
    default="tars",
    help="Tars with all streams merged, or video files with `path label` lists.",
)
@options.streams_option
@click.option("--split", help="Only this split.")
@options.label_option
def export(paths: tuple[str, ...], **arguments: Any) -> None:
    """Copy a store into a form that other code reads."""
    if len(paths) > 2:
        raise UsageError("export takes a STORE and one OUTPUT folder")
    result = vidpipe.export(paths[0] if paths[1:] else None, paths[-1], **arguments)
    click.echo(
        f"Wrote {result['exported']:,} clips to {result['output']}, listed in "
        f"{', '.join(result['lists'])}. {result['unavailable']:,} were missing or failed."
    )
