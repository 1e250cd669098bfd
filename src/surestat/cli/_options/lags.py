"""The operator that the options of learn-kernel and learn-dynamics describe."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from surestat._core.errors import InputError

if TYPE_CHECKING:
    from surestat.operators import Operator

OperatorName = Literal["convolution", "nonlocal", "aggregation", "radial"]
Boundary = Literal["valid", "zero", "periodic"]
Lags = Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True, show_default=False)]


def build_operator(
    name: OperatorName, lags: Sequence[str], inputs: Sequence[str], dx: float, boundary: Boundary
) -> "Operator":
    """Return the operator. Each of `lags` is for all the inputs, or for one as NAME=LAGS."""
    from surestat._core.checks import find_column
    from surestat.operators import Aggregation, Convolution, Nonlocal, RadialConvolution

    parts = [text.rpartition("=") for text in lags]
    own = {find_column(who, inputs, "--input"): _parse(text) for who, _, text in parts if who}
    shared = [_parse(text) for who, _, text in parts if not who]
    if len(shared) > 1 or len(own) + len(shared) < len(parts):
        raise InputError("Give --lags once for all inputs, and once as NAME=LAGS for any other.")
    usual: Any = shared[0] if shared else "auto"
    if name == "convolution":
        each: Any = {who: own.get(who, usual) for who in inputs}
        return Convolution(each if own else usual, dx, boundary)
    if own or usual == "auto":
        raise InputError(f"The {name} operator needs --lags, as one count or range.")
    kinds: dict[str, Any] = {
        "nonlocal": Nonlocal,
        "aggregation": Aggregation,
        "radial": RadialConvolution,
    }
    return kinds[name](usual, dx, boundary)


def _parse(text: str) -> Any:
    if text.strip().casefold() == "auto":
        return "auto"
    if not (match := re.fullmatch(r"(?:(-?\d+):)?(-?\d+)", text.strip())):
        raise InputError(
            f"--lags is {text!r}; give a count such as 64, a range such as -5:20, or auto."
        )
    first, last = match.groups()
    return range(int(first), int(last) + 1) if first else int(last)
