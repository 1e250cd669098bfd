"""Real data for the life test: one-shot igniters, and the failure times of fans.

The 70 diesel generator fans are from Nelson (1982), Applied Life Data Analysis. The counts of the
90 igniters are those analysed by Gonzalez, Jaenada and Pardo (arXiv 2502.20467), and are
attributed to Fan, Balakrishnan and Chang (2009), doi:10.1080/00949650802142592.
"""

import polars as pl

from surestat.studies.lifetest import ELECTRO_EXPLOSIVE

_FANS_FAILED = {
    450: 1, 1150: 2, 1600: 1, 2070: 2, 2080: 1, 3100: 1, 3450: 1, 4600: 1, 6100: 1, 8750: 1,
}  # fmt: skip
_FANS_RUNNING = {
    460: 1, 1560: 1, 1660: 1, 1850: 5, 2030: 3, 2200: 1, 3000: 4, 3200: 1, 3750: 2, 4150: 4,
    4300: 4, 4850: 4, 5000: 3, 6100: 3, 6300: 1, 6450: 2, 6700: 1, 7450: 1, 7800: 2, 8100: 2,
    8200: 1, 8500: 3, 8750: 2, 9400: 1, 9900: 1, 10100: 3, 11500: 1,
}  # fmt: skip

COMMANDS = (
    "lifetest igniters.csv --time time --failed failed --tested tested "
    "--stress kelvin:arrhenius-K --use kelvin=298.15",
    "lifetest fans.csv --observed exact --time hours --percent 1,10 --mission 8000",
    "plan --demonstrate 0.95 --failures 1 --missions 2 --shape 2",
    "plan --times 10,20,40 --stress kelvin:arrhenius-K --levels kelvin=308,318,328 "
    "--use kelvin=298.15 --shape 1.75 --life B50=25@kelvin=308 --life B50=11@kelvin=328 "
    "--precision 1.5",
)


def tables() -> dict[str, pl.DataFrame]:
    """Return the igniters' cells, and the fans with one row for each age and outcome."""
    rows = [(hours, "failed", count) for hours, count in _FANS_FAILED.items()]
    rows += [(hours, "running", count) for hours, count in _FANS_RUNNING.items()]
    fans = pl.DataFrame(sorted(rows), schema=["hours", "failed", "count"], orient="row")
    return {"igniters.csv": pl.DataFrame(ELECTRO_EXPLOSIVE), "fans.csv": fans}
