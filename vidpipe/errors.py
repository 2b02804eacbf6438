"""The errors that vidpipe raises for anything a user can cause."""

import re


class VidpipeError(Exception):
    """Base of all of them. The message is complete without a traceback."""


class UsageError(VidpipeError, ValueError):
    """An argument has a value that cannot work."""


class SourceError(VidpipeError):
    """The downloaded dataset or its annotations are not what the adapter expects."""


class NothingFoundError(SourceError):
    """Videos or lists that an adapter needs are not among the files it was given."""


class BadClipError(VidpipeError):
    """One clip cannot be used. Jobs record the reason and go on."""


class StoreError(VidpipeError):
    """A store is absent, unfinished, out of date or in the way."""


class DamagedError(StoreError):
    """Stored bytes are not the ones that were written."""


class ScoresError(VidpipeError):
    """Scores are unreadable, or do not cover a split exactly."""


class JobError(VidpipeError):
    """A job stopped for a reason that is no clip's fault."""


def require(condition: bool, message: str) -> None:
    if not condition:
        raise UsageError(message)


def without_secrets(text: str) -> str:
    """Takes passwords and queries, which may be signatures, out of the URLs in a text."""
    text = re.sub(r"://(?:[^/\s:]*:\S*|[^/\s]*)@", "://", text)
    return re.sub(r"(://[^\s?]*)\?[^\s'\"]*=[^\s'\"]*", r"\1", text)
