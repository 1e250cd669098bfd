"""What a speed sweep is made of: ways to measure, and the rows that report a measurement.

A sweep is a module or package ``benchmarks.<name>`` whose ``sweep()`` yields rows::

    def sweep() -> Iterator[Row]:
        ours = best_time(lambda: compare(x, y))
        yield versus("2,000 rows", ours, "hyppo MMD", peer_time("hyppo", run_hyppo), at_least=100)
        yield overhead("a frame", best_time(lambda: compare(a, b)), "an array", ours, at_most=1.3)
"""

import math
import os
import shlex
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from threadpoolctl import threadpool_limits

Unit = Literal["s", "MB"]

# A child starts out with its parent's peak memory, so a small process stands in between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Row:
    """One measurement. Build it with `versus`, `overhead` or `alone`.

    `theirs` is None where the peer is not installed, and `met` where there is no verdict.
    """

    case: str
    ours: float
    unit: Unit
    against: str = ""
    theirs: float | None = None
    ratio: str = ""
    target: str = ""
    met: bool | None = None
    peer_wins: bool = False
    remark: str = ""
    is_headline: bool = False

    @property
    def missed(self) -> bool:
        """Whether the target was measured and not met."""
        return self.met is not None and not self.met


def versus(
    case: str,
    ours: float,
    peer: str,
    theirs: float | None,
    *,
    at_least: float | None = None,
    unit: Unit = "s",
    remark: str = "",
) -> Row:
    """Compare with a peer: `theirs / ours` should be `at_least`.

    "Within 3x of the peer" is ``at_least=1 / 3``.
    """
    target = "" if at_least is None else f"at least {_times(at_least)}"
    if theirs is None:
        return Row(case, ours, unit, peer, target=target, remark=remark)
    gain = theirs / ours
    met = None if at_least is None else gain >= at_least
    ratio = f"{_times(gain)} as {'fast' if unit == 's' else 'lean'}"
    return Row(case, ours, unit, peer, theirs, ratio, target, met, gain < 1, remark)


def overhead(
    case: str,
    ours: float,
    baseline: str,
    theirs: float,
    *,
    at_most: float | None = None,
    unit: Unit = "s",
    remark: str = "",
) -> Row:
    """Compare with the machine's limit or a smaller job: `ours / theirs` should be `at_most`."""
    cost = ours / theirs
    target, met = ("", None) if at_most is None else (f"at most {_times(at_most)}", cost <= at_most)
    ratio = f"{_times(cost)} the {'time' if unit == 's' else 'memory'}"
    return Row(case, ours, unit, baseline, theirs, ratio, target, met, remark=remark)


def alone(
    case: str, ours: float, *, at_most: float | None = None, unit: Unit = "s", remark: str = ""
) -> Row:
    """Report a time or an amount of memory by itself."""
    target, met = (
        ("", None) if at_most is None else (f"at most {at_most:g} {unit}", ours <= at_most)
    )
    return Row(case, ours, unit, target=target, met=met, remark=remark)


def headline(row: Row) -> Row:
    """Mark a row for the short table in the docs: a choice that a user has, won or lost."""
    return replace(row, is_headline=True)


def best_time(job: Callable[[], object], *, threads: int = 1, budget: float = 0.5) -> float:
    """Return the least seconds of as many runs as start within `budget` seconds.

    The first run may import or compile, so it stands alone only if it takes four budgets: call a
    job that slow to start once beforehand. BLAS, OpenMP and surestat all obey `threads`.
    """
    with threadpool_limits(threads):
        first = _seconds(job)
    if first > 4 * budget:
        return first
    with threadpool_limits(threads):  # again, for the libraries that the first run loaded
        times = [_seconds(job)]
        while sum(times) < budget:
            times.append(_seconds(job))
    return min(first, *times)


def second_core(case: str, job: Callable[[], object], *, rounds: int = 5) -> Row:
    """Time a job on one thread and on two, in turn, so that both meet the same load."""
    times = [[best_time(job, threads=n, budget=0.3) for n in (1, 2)] for _ in range(rounds)]
    one, two = map(min, zip(*times, strict=True))
    row = versus(f"{case}, two threads", two, "one thread", one)
    return replace(row, peer_wins=False)


def installed(package: str) -> bool:
    """Whether a peer can be imported by this name."""
    return find_spec(package) is not None


def peer_time(
    package: str, job: Callable[[], object], *, threads: int = 1, budget: float = 0.5
) -> float | None:
    """Return the `best_time` of a job that imports `package`, or None if that is not installed."""
    if not installed(package):
        return None
    __import__(package)
    return best_time(job, threads=threads, budget=budget)


def peak_megabytes(job: Callable[[], object]) -> float:
    """Return the most memory that Python, numpy and numba hold at once, beyond the job's input.

    Polars and Arrow allocate out of sight: measure them with `run_process`.
    """
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


@dataclass(frozen=True)
class Process:
    """What a whole process took."""

    seconds: float
    megabytes: float


def run_process(
    arguments: Sequence[str], folder: Path, *, threads: int = 1, **environment: str
) -> Process:
    """Run ``python ARGUMENTS`` in `folder`, and return its time and peak resident memory."""
    limits = dict.fromkeys(("OMP_NUM_THREADS", "POLARS_MAX_THREADS"), str(threads))
    done = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *arguments],
        cwd=folder,
        # An installed package has its bytecode, so a checkout must be allowed to keep its own.
        env=os.environ | limits | {"PYTHONDONTWRITEBYTECODE": ""} | environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{shlex.join(arguments)} failed:\n{done.stderr}")
    seconds, resident = map(float, done.stdout.split())
    return Process(seconds, resident * _MAXRSS_BYTES / 1e6)


def run_command(line: str, folder: Path, *, threads: int = 1, **environment: str) -> Process:
    """Run ``surestat LINE`` in `folder` as a whole process."""
    entry = "import sys; from surestat.cli import main; sys.exit(main())"
    return run_process(["-c", entry, *shlex.split(line)], folder, threads=threads, **environment)


def loaded_modules(line: str, folder: Path) -> set[str]:
    """Return the names of the modules that ``surestat LINE`` imports."""
    code = "import sys; from surestat.cli import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", code, *shlex.split(line)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


def command_rows(
    line: str,
    folder: Path,
    libraries: Sequence[str],
    *,
    at_most: float | None = 1.5,
    repeats: int = 3,
) -> Iterator[Row]:
    """Time ``surestat LINE`` against only importing those of the `libraries` that it loads.

    A second row gives the extra wait of a first run, which has to compile.
    """
    loaded = loaded_modules(line, folder)
    imports = f"import {', '.join(name for name in libraries if name in loaded)}"
    later = bare = math.inf
    with tempfile.TemporaryDirectory() as empty_cache:
        first = run_command(line, folder, NUMBA_CACHE_DIR=empty_cache).seconds
        for _ in range(repeats):  # in turn, so that both meet the same load
            later = min(later, run_command(line, folder, NUMBA_CACHE_DIR=empty_cache).seconds)
            bare = min(bare, run_process(["-c", imports], folder).seconds)
    yield overhead(f"`surestat {line}`", later, f"`{imports}`", bare, at_most=at_most)
    yield alone(
        "its first run's extra wait, with nothing compiled", max(first - later, 0), at_most=5
    )


def _seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def _times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"
