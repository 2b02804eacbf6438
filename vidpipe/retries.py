"""Requests to remote storage: repeated while they may yet succeed, and failing without secrets."""

import errno
import os
from collections.abc import Callable
from typing import TypeVar

import tenacity

from vidpipe.errors import UsageError, without_secrets

T = TypeVar("T")

PATIENCE_VARIABLE = "VIDPIPE_RETRY_SECONDS"
_PATIENCE_SECONDS = 300
_ANSWERS = (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError)


def request(where: str, call: Callable[[], T], *, patient: bool = True) -> T:
    """Each filesystem has errors of its own. They all leave here as an OSError."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_may_pass),
        stop=tenacity.stop_after_delay(_patience_seconds() if patient else 0),
        wait=tenacity.wait_random_exponential(0.2, max=10),
        reraise=True,
    )
    try:
        return retrying(call)
    except MemoryError:
        raise
    except Exception as error:
        kind = next((each for each in _ANSWERS if isinstance(error, each)), ConnectionError)
        # Without its cause, whose traceback may hold a signed address.
        raise kind(without_secrets(f"{where}: {error or type(error).__name__}")) from None


def _may_pass(error: BaseException) -> bool:
    is_final = isinstance(error, (*_ANSWERS, ValueError, TypeError, MemoryError))
    is_refusal = getattr(error, "errno", None) in (errno.EINVAL, errno.ENOSPC)
    return isinstance(error, Exception) and not is_final and not is_refusal


def _patience_seconds() -> float:
    try:
        return float(os.environ.get(PATIENCE_VARIABLE, _PATIENCE_SECONDS))
    except ValueError:
        raise UsageError(f"{PATIENCE_VARIABLE} must be a number of seconds") from None
