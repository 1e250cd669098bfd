"""The numba decorator, for loops that BLAS cannot do.

Importing numba costs most of a second, so a module of compiled loops is imported only inside the
function that needs it, and small inputs should take a path that does not. Keep a compiled
function and its compiled callees in one file: numba's cache misses a change in any other.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Reordering lets sums vectorise; the other fast-math flags would assume away NaN and infinity.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
}


def compiled(function: F) -> F:
    """Compile a function of arrays and scalars on first call, cached on disk where possible."""
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder is writable.
        return cast(F, numba.njit(**_OPTIONS)(function))
