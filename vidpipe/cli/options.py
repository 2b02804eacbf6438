"""Options and output that several commands share."""

import json
from collections.abc import Callable
from typing import Any

import click

from vidpipe.cli.report import describe, describe_estimate
from vidpipe.errors import UsageError, VidpipeError

Command = Callable[..., Any]


def together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _names(_context: object, _option: object, text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def _pairs(context: object, option: object, text: str | None) -> list[list[str]] | None:
    names = _names(context, option, text)
    if names is None or [name.lower() for name in names] == ["none"]:
        return None if names is None else []
    pairs = [[side.strip() for side in name.split(":")] for name in names]
    if not pairs or any(len(pair) != 2 for pair in pairs):
        raise click.BadParameter("expected A:B,C:D or none")
    return pairs


store_argument = click.argument("store", required=False)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
workers_option = click.option(
    "--workers",
    type=click.IntRange(0),
    help="Worker processes; 0 works in this one.  [default: one per core]",
)
short_side_option = click.option(
    "--short-side",
    type=click.IntRange(0),
    default=256,
    callback=lambda _context, _option, value: value or None,
    help="Scale larger videos down to this; 0 keeps their size.",
)
classes_option = click.option(
    "--classes", metavar="A,B,...", callback=_names, help="Keep only these classes."
)
streams_option = click.option("--streams", metavar="A,B,...", callback=_names, help="The streams.")
label_option = click.option("--label", metavar="SET", help="A label set, such as noun.")
mirror_pairs_option = click.option(
    "--mirror-pairs",
    metavar="A:B,...|none",
    callback=_pairs,
    help="Classes that a flip swaps. With none, a flip keeps every label.",
)
scheduler_option = click.option(
    "--scheduler", "client", metavar="ADDRESS", help="Run on this Dask cluster."
)
job_options = together(
    workers_option,
    scheduler_option,
    click.option(
        "--keep-going", is_flag=True, help="Even if nearly all clips fail or the disk looks small."
    ),
    click.option("--overwrite", is_flag=True, help="Allow replacing what other options made."),
    click.option("--strict", is_flag=True, help="Exit with 1 if a clip is missing or failed."),
    json_option,
)


def start_a_worker(arguments: dict[str, Any]) -> None:
    """It imports its libraries while this process does, which a small job mostly waits for."""
    if arguments["workers"] != 0 and arguments["client"] is None and not arguments["dry_run"]:
        from vidpipe.build import sandbox

        sandbox.start_early(1)
        click.get_current_context().call_on_close(sandbox.close_idle)


def show_report(report: dict[str, Any], as_text: Callable[[Any], str], as_json: bool) -> None:
    click.echo(json.dumps(report, indent=2) if as_json else as_text(report))


def show(summary: dict[str, Any], *, as_json: bool, strict: bool = False) -> None:
    show_report(summary, describe_estimate if "estimate" in summary else describe, as_json)
    missing, failed = summary["clips"]["missing"], len(summary["failures"])
    if strict and (missing or failed):
        raise VidpipeError(f"{missing:,} missing and {failed:,} failed, which --strict forbids")


def drop(arguments: dict[str, Any], names: list[str], when: str) -> None:
    """Removes options that do not apply, and refuses those among them that the user typed."""
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in names and option.name in arguments:
            if context.get_parameter_source(option.name) != click.core.ParameterSource.DEFAULT:
                raise UsageError(f"{option.opts[-1]} has no meaning {when}")
            del arguments[option.name]
