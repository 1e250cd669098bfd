"""``surestat reproduce``: rerun a paper's experiments."""

from pathlib import Path
from typing import Literal

from surestat.cli._options.common import Output, Seed

_OUTPUT = Output()


def reproduce(
    study: Literal["twosample", "conformal", "lifetest", "operators"],
    /,
    *,
    quick: bool = False,
    seed: Seed = 0,
    workers: int | None = None,
    mnist: Path | None = None,
    output: Output = _OUTPUT,
) -> None:
    """Rerun a paper's experiments, and set each figure beside its reference value.

    Example: surestat reproduce conformal --quick --report conformal.html

    Parameters
    ----------
    study
        The paper, by the name of its method.
    quick
        Use few replicates, to finish in seconds. The full size takes minutes.
    seed
        Seed of the random numbers.
    workers
        Number of processes; it never changes a figure. By default all cores, or one with --quick.
    mnist
        For twosample: MNIST images to use in place of scikit-learn's digits. Give mnist.npz, or a
        table with a column "label" and 784 columns of pixels.
    """
    from surestat import studies

    output.show(studies.reproduce(study, quick=quick, seed=seed, workers=workers, mnist=mnist))
