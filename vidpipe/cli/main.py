"""The `vidpipe` command. Each subcommand imports its work late, so that help is quick."""

from pathlib import Path
from typing import Any

import click

import vidpipe
from vidpipe.cli import looking, motion, options
from vidpipe.cli.options import show, show_report
from vidpipe.cli.report import (
    describe,
    describe_results,
    printable,
)
from vidpipe.errors import UsageError, VidpipeError, without_secrets


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click ends quietly on this one
            raise
        except (VidpipeError, OSError) as error:
            failure = click.ClickException(printable(without_secrets(str(error)).split("\n")))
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
    click.echo(f"{describe(result.summary)}\n\nLoaded a batch: {shapes}")
    click.echo(f"Look at {result.picture}, and open {result.page}")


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
    options.start_a_worker(arguments)
    show(vidpipe.ingest(**arguments), as_json=as_json, strict=strict)


for command in (*motion.COMMANDS, *looking.COMMANDS):
    main.add_command(command)


@main.command(epilog="Example: vidpipe remove ucf101.vidpipe aff flow")
@click.argument("names", metavar="[STORE] STREAM...", nargs=-1, required=True)
@options.json_option
def remove(names: tuple[str, ...], as_json: bool) -> None:
    """Delete derived streams. A stream's children must be named with it."""
    has_store = "://" in names[0] or (Path(names[0]) / "dataset.json").exists()
    store, *streams = names if has_store else (None, *names)
    if not streams:
        raise UsageError("name the streams to remove")
    show(vidpipe.remove(store, [str(each) for each in streams]), as_json=as_json)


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
    show_report(result, describe_results, as_json)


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
@click.option("--study", is_flag=True, help="Write stimuli and trial lists for people instead.")
@click.option("--participants", default=1, help="With --study.")
@options.classes_option
@click.option("--train-clips", default=4, help="With --study: for each class.")
@click.option("--test-clips", default=15, help="With --study: for each class, a multiple of 5.")
@click.option("--seed", default=0, help="With --study.")
def export(paths: tuple[str, ...], study: bool, **arguments: Any) -> None:
    """Copy a store into a form that other code reads, or into a study."""
    if len(paths) > 2:
        raise UsageError("export takes a STORE and one OUTPUT folder")
    store, output = paths[0] if paths[1:] else None, paths[-1]
    if study:
        options.drop(arguments, ["format", "label"], "with --study")
        result = vidpipe.export_study(store, output, **arguments)
        counts = f"{result['videos']:,} videos and {len(result['lists']):,} trial lists"
        click.echo(f"Wrote {counts} to {result['output']}.")
        return
    for_studies = ["participants", "classes", "train_clips", "test_clips", "seed"]
    options.drop(arguments, for_studies, "without --study")
    result = vidpipe.export(store, output, **arguments)
    click.echo(
        f"Wrote {result['exported']:,} clips to {result['output']}, listed in "
        f"{', '.join(result['lists'])}. {result['unavailable']:,} were missing or failed."
    )
