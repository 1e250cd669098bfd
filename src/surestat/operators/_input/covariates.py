"""Covariates as numbers: a category becomes an indicator for each of its levels but the first."""

from collections.abc import Hashable, Iterable

import numpy as np

from surestat._core.data.columns import Column
from surestat._core.errors import InputError
from surestat._core.types import Floats

_MAX_LEVELS = 200


def check_levels(name: Hashable, levels: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct levels of a covariate in order, if they are few enough."""
    distinct = tuple(sorted(set(levels)))
    if len(distinct) > _MAX_LEVELS:
        raise InputError(
            f"The covariate {name!r} has {len(distinct):,} categories, and the limit is "
            f"{_MAX_LEVELS}. Group them, or give the covariate as numbers."
        )
    return distinct


def encode(column: Column, levels: tuple[str, ...]) -> list[Floats]:
    """Return a covariate's lines, with a gap for any category that is not among `levels`."""
    if column.kind == "date":
        raise InputError(
            f"The covariate {column.name!r} holds dates. The season, weekday and trend come from "
            "the time column by themselves; give other covariates as numbers or categories."
        )
    if not levels:
        if column.levels:
            raise InputError(f"The covariate {column.name!r} holds text; give numbers, as fitted.")
        return [column.values]
    codes = column.as_category().codes_in(levels)
    return [np.where(np.isnan(codes), np.nan, codes == code) for code in range(1, len(levels))]
