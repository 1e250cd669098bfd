"""Statistics with stated guarantees.

Every answer says what is guaranteed about it. The four methods load on first use, so that
importing the package costs nothing.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from surestat._core.errors import InputError, NoEstimateError, SurestatWarning
from surestat._core.reporting.guarantee import Guarantee

if TYPE_CHECKING:
    from surestat import conformal, lifetest, operators, twosample

__version__ = "0.1.0"
__all__ = [
    "Guarantee",
    "InputError",
    "NoEstimateError",
    "SurestatWarning",
    "conformal",
    "lifetest",
    "operators",
    "twosample",
]


def __getattr__(name: str) -> ModuleType:
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
