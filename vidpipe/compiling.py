"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(**options: Any) -> Callable[[Any], Any]:
    """Numba's `njit`, releasing the interpreter and cached on disk."""

    def decorate(function: Any) -> Any:
        try:
            return numba.njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # neither the install nor the home is writable, as in many containers
            return numba.njit(nogil=True, **options)(function)

    return decorate
