"""Run a study by its name."""

from importlib import import_module
from pathlib import Path
from typing import Literal, get_args

from surestat._core.checks import check_choice, check_count
from surestat._core.errors import InputError
from surestat._core.execution.threads import count_workers
from surestat.studies._lab import Lab
from surestat.studies._study import Study

StudyName = Literal["twosample", "conformal", "lifetest", "operators"]


def reproduce(
    name: StudyName,
    *,
    quick: bool = False,
    seed: int = 0,
    workers: int | None = None,
    mnist: Path | str | None = None,
) -> Study:
    """Rerun the experiments of one paper.

    Parameters
    ----------
    name
        "twosample", "conformal", "lifetest" or "operators".
    quick
        Use few replicates and settings, to finish in seconds and not in minutes.
    seed
        Fixes every figure but the timings.
    workers
        The number of processes, which never changes a figure. By default a quick study uses one,
        and a full one as many as BLAS has threads.
    mnist
        For the twosample study, a file of MNIST images to use in place of scikit-learn's digits.
    """
    check_choice("study", name, get_args(StudyName))
    if mnist is not None and name != "twosample":
        raise InputError(f"The {name} study uses no images; leave out the MNIST file.")
    processes = 1 if quick and workers is None else count_workers(workers)
    lab = Lab(bool(quick), check_count("seed", seed, least=0), processes)
    options = {} if mnist is None else {"mnist": Path(mnist)}
    return import_module(f"surestat.studies.{name}").run(lab, **options)
