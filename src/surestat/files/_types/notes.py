"""Warnings about a column, held back while several columns are converted side by side."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

from surestat._core.errors import warn

T = TypeVar("T")

_held: ContextVar[list[str]] = ContextVar("notes")


def note(message: str) -> None:
    """Warn, or keep the message for `with_notes`."""
    if (held := _held.get(None)) is None:
        warn(message)
    else:
        held.append(message)


def with_notes(function: Callable[[], T]) -> tuple[T, list[str]]:
    """Return what `function` returns, and the messages that it gave to `note`."""
    token = _held.set([])
    try:
        return function(), _held.get()
    finally:
        _held.reset(token)
