"""How the experiments print their results and their errors."""

import json
import sys
from collections.abc import Sequence
from typing import Any

import click

import vidpipe

json_option = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([f"{x:.2f}" if isinstance(x, float) else str(x) for x in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def mean_and_range(values: Sequence[float]) -> str:
    spread = f" ({min(values):.2f} to {max(values):.2f})" if len(values) > 1 else ""
    return f"{sum(values) / len(values):.2f}{spread}"


def show(results: dict[str, Any], text: str, as_json: bool) -> None:
    print(json.dumps(results, indent=2) if as_json else text)


def launch(command: click.Command) -> None:
    try:
        command()
    except (vidpipe.VidpipeError, OSError) as error:
        sys.exit(f"Error: {error}")
