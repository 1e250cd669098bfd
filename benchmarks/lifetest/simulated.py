"""Simulated life tests with known answers, for the studies of coverage and for the tests."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import optimize, stats

from surestat import NoEstimateError, lifetest

DISTRIBUTIONS = {"weibull": stats.gumbel_l, "loglogistic": stats.logistic, "lognormal": stats.norm}
Table = dict[str, np.ndarray]


@dataclass(frozen=True)
class Population:
    """Log life is intercept + slope * x + a lot's normal effect + a standard variate / shape."""

    family: str = "weibull"
    intercept: float = 1.6
    slope: float = -1.5
    shape: float = 3.0
    duds: float = 0.0
    lot_sd: float = 0.0

    def failed_by(self, time: Any, x: Any = 0.0) -> Any:
        """Return the chance that a device from a random lot has failed."""
        effects, weights = np.polynomial.hermite_e.hermegauss(60 if self.lot_sd else 1)
        log_time = np.log(time) - self.intercept - self.slope * np.asarray(x)
        z = self.shape * (log_time[..., None] - self.lot_sd * effects)
        worn_out = DISTRIBUTIONS[self.family].cdf(z) @ weights / weights.sum()
        return self.duds + (1 - self.duds) * worn_out

    def quantile(self, p: float, x: Any = 0.0) -> float:
        """Return the time by which a share `p` of the devices at stresses `x` has failed."""
        return np.exp(optimize.brentq(lambda t: np.mean(self.failed_by(np.exp(t), x)) - p, -30, 30))

    def lives(self, x: np.ndarray, lot: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw one life for each device."""
        noise = DISTRIBUTIONS[self.family].rvs(size=len(x), random_state=rng) / self.shape
        effects = rng.normal(0, self.lot_sd, lot.max() + 1)[lot]
        life = np.exp(self.intercept + self.slope * x + effects + noise)
        return life * (rng.random(len(x)) >= self.duds)


@dataclass(frozen=True)
class Design:
    """So many `devices` at each stress and in each lot; for one-shot tests, at each time too.

    `kind` is a value of ``observed``, or "irregular" for intervals between each device's own
    inspections. The test ends at the last of the `times`.
    """

    kind: str
    times: tuple[float, ...]
    devices: int
    stresses: tuple[float, ...] = (0.0,)
    lots: int = 1

    @property
    def use(self) -> float:
        """The stress in service."""
        return -0.5 if len(self.stresses) > 1 else 0.0

    @cached_property
    def options(self) -> dict[str, Any]:
        """The arguments of `lifetest.fit` that read the table."""
        options: dict[str, Any] = {"observed": self.kind.replace("irregular", "interval")}
        if len(self.stresses) > 1:
            options |= {"stress": {"x": "linear"}, "use": {"x": self.use}}
        return options

    def run(self, population: Population, rng: np.random.Generator) -> Table:
        """Return the table of one test."""
        times = np.array(self.times)
        axes = (times if self.kind == "one-shot" else times[-1:], self.stresses, range(self.lots))
        time, x, lot = (a.ravel().repeat(self.devices) for a in np.meshgrid(*axes, indexing="ij"))
        life, table = population.lives(x, lot, rng), {"x": x, "lot": lot}
        if self.kind == "one-shot":
            failed = (life <= time).reshape(-1, self.devices).sum(axis=1)
            cells = {name: v[:: self.devices] for name, v in (table | {"time": time}).items()}
            return cells | {"failed": failed, "tested": np.full(len(failed), self.devices)}
        if self.kind == "exact":
            return table | {"time": np.minimum(life, time), "failed": life <= time}
        if self.kind == "cumulative":
            groups = {name: np.tile(v[:: self.devices], len(times)) for name, v in table.items()}
            failed = (life.reshape(-1, self.devices) <= times[:, None, None]).sum(axis=2)
            counts = {"failed": failed.ravel(), "tested": np.full(failed.size, self.devices)}
            return groups | counts | {"time": times.repeat(failed.shape[1])}
        visits = np.tile(times, (len(x), 1))
        if self.kind == "irregular":
            visits[:, :-1] = np.sort(rng.uniform(0, times[-1], visits[:, :-1].shape))
        start = np.where(visits < life[:, None], visits, 0).max(axis=1)
        end = np.where(visits >= life[:, None], visits, np.inf).min(axis=1)
        return table | {"start": start, "end": end}


def expecting(
    kind: str, population: Population, failures: float, devices: int, **more: Any
) -> Design:
    """Return a design of five inspections that stops when so many `failures` are expected."""
    stresses = more.get("stresses", (0.0,))
    steps = np.linspace(0.2, 1, 5)
    if kind != "one-shot":
        end = population.quantile(min(failures / (devices * len(stresses)), 1 - 1e-9), stresses)
        return Design(kind, tuple(end * steps), devices, **more)

    def excess(log_end: float) -> float:
        shares = population.failed_by(np.exp(log_end) * steps[:, None], stresses)
        return devices // 5 * shares.sum() - failures

    return Design(
        kind, tuple(np.exp(optimize.brentq(excess, -20, 20)) * steps), devices // 5, **more
    )


def repeat(
    design: Design, population: Population, runs: int, measure: Callable[[Any], Any], seed: int = 0
) -> np.ndarray:
    """Return `measure` of each simulated test that has an estimate.

    It is given a function that takes the other options of `lifetest.fit`.
    """

    def measures() -> Iterator[Any]:
        rng = np.random.default_rng(seed)
        for _ in range(runs):
            table = design.run(population, rng)
            with suppress(NoEstimateError):
                yield measure(lambda table=table, **o: lifetest.fit(table, **design.options, **o))

    return np.array(list(measures()))
