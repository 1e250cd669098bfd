"""Real data for the life test: 90 electro-explosive devices at three temperatures.

The counts are those analysed by Gonzalez, Jaenada and Pardo (arXiv 2502.20467), and are attributed
to Fan, Balakrishnan and Chang (2009), doi:10.1080/00949650802142592.
"""

import polars as pl

from surestat.studies.lifetest import ELECTRO_EXPLOSIVE

COMMANDS = (
    "lifetest igniters.csv --time time --failed failed --tested tested "
    "--stress kelvin:arrhenius-K --use kelvin=298.15",
    "plan --times 10,20,40 --stress kelvin:arrhenius-K --levels kelvin=308,318,328 "
    "--use kelvin=298.15 --shape 1.75 --life B50=25@kelvin=308 --life B50=11@kelvin=328 "
    "--precision 1.5",
)


def tables() -> dict[str, pl.DataFrame]:
    """Return the cells of the test."""
    return {"igniters.csv": pl.DataFrame(ELECTRO_EXPLOSIVE)}
