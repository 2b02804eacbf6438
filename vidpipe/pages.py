"""HTML from the files in `templates/`. Every value is escaped, so that a name stays text."""

import functools
from typing import Any

import jinja2


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("vidpipe"), autoescape=True, trim_blocks=True
    )
    environment.filters["number"] = lambda value: "-" if value is None else f"{value:,}"
    return environment
