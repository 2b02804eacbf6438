"""The commands for flow and its renderings. Each works on a store, or with -o on one video."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import vidpipe
from vidpipe.cli import options
from vidpipe.errors import UsageError

_FOR_STORES = ["parent", "name", "fit_split", "workers", "client", "strict", "as_json"]
_FOR_STORES += ["dry_run", "keep_going"]


def _common(parent: str, name: str, output: str) -> Callable[[options.Command], options.Command]:
    return options.together(
        click.argument("store", metavar="[STORE|VIDEO]", required=False),
        click.option("--from", "parent", default=parent, help="The stream to read."),
        click.option("--name", default=name, help="The stream to write."),
        click.option("-o", "--output", metavar=output, help="Work on one VIDEO, into this file."),
        options.short_side_option,
        click.option("--dry-run", is_flag=True, help="Only estimate the time and disk."),
        options.job_options,
    )


_weights = click.option(
    "--weights", metavar="FILE", help="A RAFT checkpoint.  [default: download the official one]"
)
_from_flow = options.together(
    click.option("--seed", default=0),
    click.option("--paper", is_flag=True, help="Move by RAFT's flow, as the papers do, not DIS."),
    _weights,
)


@click.command(epilog="Examples: vidpipe flow --method farneback; vidpipe flow a.avi -o a.npy")
@click.option("--method", type=click.Choice(["dis", "farneback", "raft"]), default="dis")
@click.option("--model", type=click.Choice(["large", "small"]), help="Of RAFT.  [default: large]")
@_weights
@click.option("--iterations", type=int, help="[default: 12 for RAFT, 3 for Farneback]")
@_common("rgb", "flow", "OUT.npy")
def flow(**arguments: Any) -> None:
    """Compute optical flow."""
    for name in ("model", "weights", "iterations"):
        if arguments[name] is None:
            del arguments[name]
    _run("compute_flow", "flow_video", **arguments)


@click.command(epilog="Examples: vidpipe render-aff; vidpipe render-aff clip.avi -o dots.mp4")
@click.option("--dots", default=500, help="How many there are.")
@click.option("--lifetime", default=8, help="Frames until a dot reappears elsewhere.")
@click.option("--radius", default=1.0, help="Of a dot, in pixels.")
@_from_flow
@_common("flow", "aff", "OUT.mp4")
def render_aff(**arguments: Any) -> None:
    """Render random dots that move with the flow, computing that if need be."""
    _run("render_aff", "render_aff_video", **arguments)


@click.command(epilog="Examples: vidpipe render-afd --grey; vidpipe render-afd a.avi -o noise.mp4")
@click.option(
    "--rule",
    type=click.Choice(["transport", "original"]),
    default="transport",
    help="One-to-one transport, or the generator of AFD101.",
)
@click.option("--grey", is_flag=True, help="Grey noise, not coloured.")
@click.option("--grain", default=1, help="The side of a noise cell, in pixels.")
@_from_flow
@_common("flow", "afd", "OUT.mp4")
def render_afd(**arguments: Any) -> None:
    """Render dense noise that moves with the flow, computing that if need be."""
    _run("render_afd", "render_afd_video", **arguments)


@click.command(epilog="Examples: vidpipe render-hsv; vidpipe render-hsv --from aff --name aff_hsv")
@click.option("--gate/--no-gate", default=True, help="Dim motion that is not coherent.")
@click.option("--fit-split", metavar="SPLIT", help="[default: split1/train or train]")
@click.option("--scale", metavar="P", type=float, help="In pixels a frame, in place of fitting it.")
@_common("rgb", "hsv", "OUT.mp4")
def render_hsv(**arguments: Any) -> None:
    """Render the flow of a picture stream as colour."""
    _run("render_hsv", "render_hsv_video", **arguments)


COMMANDS = [flow, render_aff, render_afd, render_hsv]


def _run(
    on_store: str, on_video: str, store: str | None, output: str | None, **arguments: Any
) -> None:
    if output is None:
        if store and Path(store).is_file():
            raise UsageError(f"{store} is a file, not a store. To work on it, add -o and a name.")
        options.drop(arguments, ["short_side"], "without -o")
        flags = {key: arguments.pop(key) for key in ("as_json", "strict")}
        options.start_a_worker(arguments)
        options.show(getattr(vidpipe, on_store)(store, **arguments), **flags)
    elif store is None:
        raise UsageError("-o needs a VIDEO")
    else:
        options.drop(arguments, _FOR_STORES, "with -o")
        getattr(vidpipe, on_video)(store, output, **arguments)
        click.echo(output)
