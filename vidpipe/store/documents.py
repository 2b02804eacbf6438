"""Reading the JSON and Parquet files of a store."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from vidpipe.errors import DamagedError
from vidpipe.locations import Location

MAX_ROWS = 50_000_000
MAX_TABLE_BYTES = 16 << 30
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OSError)


@contextmanager
def parsing(store: Location, name: str) -> Iterator[None]:
    """For code that only interprets bytes already read, so that its failures mean damage."""
    try:
        yield
    except MemoryError:
        raise
    except (*_MALFORMED, pa.ArrowException) as error:
        is_record = name.endswith(".json") or "/" not in name
        remedy = "Delete it, and run the command that made it again. " * is_record
        raise DamagedError(f"{store}/{name} is damaged: {error}. {remedy}".strip()) from error


def read_json(store: Location, name: str) -> Any:
    data = store.read(name)
    with parsing(store, name):
        return json.loads(data)


def read_table(store: Location, name: str, columns: Sequence[str] | None = None) -> pa.Table:
    data = store.read(name)
    with parsing(store, name):
        file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        size_bytes = sum(group.total_byte_size for group in groups)
        if file.metadata.num_rows > MAX_ROWS or size_bytes > MAX_TABLE_BYTES:
            raise ValueError(f"it is over {MAX_ROWS:,} rows or {MAX_TABLE_BYTES >> 30} GiB")
        return file.read(columns, use_threads=False)  # Arrow's threads do not survive a fork
