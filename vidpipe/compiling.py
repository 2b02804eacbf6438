"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[F], F]:
    """Numba's `njit`, releasing the interpreter and cached on disk."""

    def decorate(function: F) -> F:
        try:
            return cast(F, numba.njit(cache=True, nogil=True, **options)(function))
        except RuntimeError:  # neither the install nor the home is writable, as in many containers
            return cast(F, numba.njit(nogil=True, **options)(function))

    return decorate
