"""The sizes beyond which the spectral test is refused."""

from surestat._core.checks import check_memory
from surestat._core.errors import InputError
from surestat.twosample._resampling.row_permutations import BLOCK_ROWS

MAX_EXACT_ROWS = 50_000


def check_size(
    shape: tuple[int, int], aside: int, n_features: int | None, grid: tuple[int, int], draws: int
) -> None:
    """Refuse a test on pooled rows of this `shape` that would take hours or exhaust the memory."""
    (rows, columns), (bandwidths, regularizations) = shape, grid
    if n_features is None and rows > MAX_EXACT_ROWS:
        raise InputError(
            f"The exact spectral test compares every pair of rows, and takes at most "
            f"{MAX_EXACT_ROWS:,} rows in all; these samples have {rows:,}. Give n_features, such "
            "as 128, or use compare: both take time in proportion to the rows."
        )
    width = (aside if n_features is None else 2 * n_features) + regularizations
    sums = 4 * bandwidths * width * (draws + min(rows, BLOCK_ROWS) + aside + columns)
    marks = draws * (rows if n_features is None else min(rows, BLOCK_ROWS))
    counts = draws * rows / BLOCK_ROWS
    check_memory(
        f"The spectral test with n_features={n_features}, set_aside={aside} and "
        f"n_resamples={draws}",
        8 * (sums + 2 * marks + counts),
        "Lower one of these, give fewer bandwidths, or use compare.",
    )
