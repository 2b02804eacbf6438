"""Reading the JSON and Parquet files of a store."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from vidpipe.errors import DamagedError
from vidpipe.locations import Location


@contextmanager
def parsing(store: Location, name: str) -> Iterator[None]:
    """For code that only interprets bytes already read, so that its failures mean damage."""
    try:
        yield
    except (ValueError, KeyError, TypeError, IndexError, OSError, pa.ArrowException) as error:
        raise DamagedError(f"{store}/{name} is damaged: {error}") from error


def read_json(store: Location, name: str) -> Any:
    data = store.read(name)
    with parsing(store, name):
        return json.loads(data)


def read_table(store: Location, name: str, columns: Sequence[str] | None = None) -> pa.Table:
    data = store.read(name)
    with parsing(store, name):
        file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
        return file.read(columns, use_threads=False)  # Arrow's threads do not survive a fork
