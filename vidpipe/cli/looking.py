"""The commands that look at a store."""

from typing import Any

import click

import vidpipe
from vidpipe.cli import options
from vidpipe.cli.options import show, show_report
from vidpipe.cli.report import describe_audit, describe_diff, describe_verification
from vidpipe.errors import UsageError, VidpipeError


@click.command(epilog="Example: vidpipe info ucf101.vidpipe --json")
@options.store_argument
@options.json_option
def info(store: str | None, as_json: bool) -> None:
    """Show a store's classes, splits, streams and failures."""
    show(vidpipe.info(store), as_json=as_json)


@click.command(epilog="Example: vidpipe verify ucf101.vidpipe --repair --source ~/Downloads")
@options.store_argument
@click.option("--decode", is_flag=True, help="Also decode every frame.")
@click.option("--repair", is_flag=True, help="Make again what is damaged, stale or unfinished.")
@click.option(
    "--source", metavar="PATH", help="The download, for --repair.  [default: the store's folder]"
)
@options.workers_option
@options.scheduler_option
@options.json_option
def verify(as_json: bool, **arguments: Any) -> None:
    """Check every file of a store. Exits with 1 if a problem remains."""
    if not arguments["repair"]:
        options.drop(arguments, ["source"], "without --repair")
    report = vidpipe.verify(**arguments)
    show_report(report, describe_verification, as_json)
    if not report["ok"]:
        hint = "" if arguments["repair"] else "; `vidpipe verify --repair` mends what it can"
        raise VidpipeError(f"the store has problems{hint}")


@click.command(epilog="Example: vidpipe audit k600.vidpipe --against k400.vidpipe")
@options.store_argument
@click.option("--against", metavar="STORE", help="Also look for overlap with this store.")
@click.option("--strict", is_flag=True, help="Exit with 1 if there is a problem.")
@options.json_option
def audit(store: str | None, against: str | None, strict: bool, as_json: bool) -> None:
    """Look for leaks, imbalance, odd clips and wrong counts."""
    report = vidpipe.audit(store, against)
    show_report(report, describe_audit, as_json)
    if strict and report["problems"]:
        raise VidpipeError("the audit found problems, which --strict forbids")


@click.command(epilog="Example: vidpipe diff mine.vidpipe theirs.vidpipe")
@click.argument("first")
@click.argument("second")
@click.option("--strict", is_flag=True, help="Exit with 1 if they differ.")
@options.json_option
def diff(first: str, second: str, strict: bool, as_json: bool) -> None:
    """Show what two stores of a dataset do not share."""
    report = vidpipe.diff(first, second)
    show_report(report, describe_diff, as_json)
    if strict and not report["same"]:
        raise VidpipeError("the stores differ, which --strict forbids")


@click.command(
    epilog="Examples: vidpipe preview; vidpipe preview --clip v_Swing_g01_c01 -o swing.mp4; "
    "vidpipe preview --sample 0 --split split1/train --protocol x3d -o sample.png"
)
@options.store_argument
@click.option("-o", "--output", metavar="FILE", help="[default: the store's name, with .html]")
@click.option("--clips", default=6, help="How many play on the page.")
@click.option("--clip", metavar="ID", help="Draw this clip, into a PNG or MP4.")
@click.option("--flip", is_flag=True, help="With --clip.")
@click.option("--sample", type=click.IntRange(0), metavar="N", help="Draw this training sample.")
@click.option("--split", help="With --sample.")
@click.option("--protocol", metavar="NAME", help="With --sample.  [default: Dense(16), no crop]")
@click.option("--epoch", default=0, help="With --sample.")
@click.option("--seed", default=0, help="With --sample.")
@options.streams_option
@click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
def preview(store: str | None, output: str | None, overwrite: bool, **arguments: Any) -> None:
    """Write a page that shows a store, or a picture or video of one clip or sample."""
    for_samples = ["sample", "split", "protocol", "epoch", "seed"]
    if arguments["clip"] is None and arguments["sample"] is None:
        options.drop(arguments, [*for_samples, "clip", "flip", "streams"], "for the page")
        click.echo(vidpipe.preview(store, output, overwrite=overwrite, **arguments))
        return
    if output is None:
        raise UsageError("name the output with -o, ending in .png or .mp4")
    if arguments["clip"] is not None:
        options.drop(arguments, [*for_samples, "clips"], "with --clip")
        vidpipe.preview_clip(store, arguments.pop("clip"), output, overwrite=overwrite, **arguments)
    else:
        options.drop(arguments, ["clip", "clips", "flip"], "with --sample")
        index, epoch = arguments.pop("sample"), arguments.pop("epoch")
        dataset = vidpipe.ClipDataset(vidpipe.open(store), train=True, **arguments)
        if index >= len(dataset):
            raise UsageError(f"the samples are 0 to {len(dataset) - 1}")
        vidpipe.preview_sample(dataset, dataset.sample(index, epoch), output, overwrite=overwrite)
    click.echo(output)


COMMANDS = [info, preview, verify, audit, diff]
