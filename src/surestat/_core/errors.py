"""The two errors and the one warning that users see."""

import inspect
import warnings
from pathlib import Path

_PACKAGE = str(Path(__file__).parents[1])


class InputError(ValueError):
    """The input is not acceptable. The message names the place, the value and the remedy."""


class NoEstimateError(ValueError):
    """The input is well formed, but the data cannot answer the question."""


class SurestatWarning(UserWarning):
    """The answer stands, but something about it deserves a look."""


def warn(message: str) -> None:
    """Issue a `SurestatWarning` that points at the user's own line."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, SurestatWarning, stacklevel=level)
