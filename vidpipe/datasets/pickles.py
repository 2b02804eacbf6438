"""Pickled pandas tables, read as data. Nothing that a pickle names is imported or called."""

import io
import pickle
import pickletools
from typing import Any

import numpy as np

from vidpipe.datasets.annotations import Annotation
from vidpipe.datasets.tables import Table
from vidpipe.errors import SourceError

_MAX_BYTES = 32 << 20
_MAX_CELLS = 10_000_000
_NAMES = {
    *("DataFrame", "BlockManager", "Index", "RangeIndex", "Int64Index", "_new_Index"),
    *("ndarray", "dtype", "_reconstruct"),
}


class _Record:
    """Stands in for every class and function, and keeps what it was given."""

    arguments: tuple[Any, ...]
    state: Any

    def __new__(cls, *arguments: Any) -> "_Record":
        record = super().__new__(cls)
        record.arguments = arguments
        return record

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        if module.partition(".")[0] not in ("pandas", "numpy") or name not in _NAMES:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}")
        return type(name, (_Record,), {})  # a class of its own, which the pickle cannot spoil


def read_pickled_table(annotation: Annotation) -> Table:
    try:
        columns = _columns(_load(annotation.data))
        rows = [list(map(_text, cells)) for cells in zip(*columns.values(), strict=True)]
    except Exception as error:  # malformed pickles raise errors of nearly any type
        raise SourceError(
            f"{annotation.path} is not a table in the published form: {str(error)[:200]}. "
            "Save it as CSV with the same name."
        ) from error
    return Table(list(columns), enumerate(rows, 1))


def _load(data: bytes) -> Any:
    if len(data) > _MAX_BYTES:
        raise ValueError(f"it is over the limit of {_MAX_BYTES >> 20} MiB")
    for opcode, argument, _ in pickletools.genops(data):
        # The unpickler allocates as much as a memo index or a frame length asks for.
        if opcode.name.endswith(("PUT", "FRAME")) and int(argument or 0) > len(data):
            raise ValueError("it asks for more memory than its size explains")
    return _Unpickler(io.BytesIO(data)).load()


def _columns(frame: Any) -> dict[str, list[Any]]:
    manager = frame.state.get("_data") or frame.state["_mgr"]
    _axes, blocks, block_columns = manager.state[:3]
    columns: dict[str, list[Any]] = {}
    for block, index in zip(blocks[:100], block_columns, strict=True):
        names, values = _values(index.arguments[1]["data"]), _values(block)
        _, (_, length), _, is_by_column, _ = block.state
        if len(values) != len(names) * length or sum(map(len, columns.values())) > _MAX_CELLS:
            raise ValueError("a block has the wrong size")
        # Object arrays are listed row by row whatever their layout in memory.
        is_strided = is_by_column and isinstance(block.state[4], bytes)
        for i, name in enumerate(names):
            part = values[i :: len(names)] if is_strided else values[i * length : (i + 1) * length]
            columns[_text(name)] = part
    return columns


def _values(array: Any) -> list[Any]:
    _, _, dtype, _, data = array.state
    if isinstance(data, list):
        return data
    kind = {"i8": "i8", "i4": "i4", "f8": "f8"}[dtype.arguments[0]]
    return np.frombuffer(data, np.dtype(kind).newbyteorder(dtype.state[1])).tolist()


def _text(cell: object) -> str:
    if not isinstance(cell, str | int | float | None):
        raise ValueError("a cell is neither text nor a number")
    return "" if cell is None else str(cell)
