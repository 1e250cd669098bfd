import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from surestat.operators import learn_dynamics
from tests.operators.dynamics.trajectories import EQUATIONS, LAGS, POINTS, noisy, solve

OPERATOR, ORDER, KERNEL, DT = EQUATIONS["waves"]
FIELD = noisy(solve(OPERATOR, ORDER, KERNEL, DT), 0.01)
WIDE = pd.DataFrame(FIELD).add_prefix("u").assign(time=DT * np.arange(len(FIELD)))
OPTIONS = f"--lags {LAGS} --order 2 --boundary periodic"


@pytest.mark.parametrize(
    "source",
    [
        f"a.npy --dt {DT} --dx {1 / LAGS}",
        f"a.npz --dt {DT} --dx {1 / LAGS}",
        f"wide.csv --dx {1 / LAGS}",
        f"bare.csv --header-row 0 --dt {DT} --dx {1 / LAGS}",
        "long.csv --position x",
    ],
)
def test_every_layout_gives_the_same_kernel(run, source):
    np.save("a.npy", FIELD)
    np.savez("a.npz", u=FIELD, x=np.arange(POINTS))
    WIDE[::-1].to_csv("wide.csv", index=False)
    np.savetxt("bare.csv", FIELD, delimiter=",")
    times, points = np.indices(FIELD.shape).reshape(2, -1)
    long = pd.DataFrame({"t": DT * times, "x": points / LAGS, "u": FIELD.ravel()})
    long.sample(frac=1, random_state=0).to_csv("long.csv", index=False)
    done = run(f"learn-dynamics {source} {OPTIONS} --json")
    assert done.status == 0, done.err
    expected = learn_dynamics(FIELD, OPERATOR, DT, ORDER).kernel
    assert_allclose(json.loads(done.out)["kernel"], expected, atol=1e-6)


def test_a_table_and_a_report_are_written(run):
    WIDE.to_csv("a.csv", index=False)
    done = run(f"learn-dynamics a.csv {OPTIONS} --out k.csv --report k.html")
    assert done.out.startswith("The kernel for d2u/dt2 peaks at lag")
    assert len(pd.read_csv("k.csv")) == LAGS
    assert "Guarantee" in Path("k.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("source", "message"),
    [("a.npy", "give the time between snapshots as --dt"), ("a.npz", "name the snapshots")],
)
def test_refusals(run, source, message):
    np.save("a.npy", FIELD)
    np.savez("a.npz", u=FIELD, v=FIELD)
    done = run(f"learn-dynamics {source} {OPTIONS}")
    assert (done.status, message in " ".join(done.err.split())) == (2, True)


def test_coordinates_are_not_taken_for_the_field(run):
    WIDE.to_csv("numbered.csv")
    done = run(f"learn-dynamics numbered.csv {OPTIONS} --dx {1 / LAGS} --json")
    assert_allclose(json.loads(done.out)["kernel"], KERNEL, atol=0.1)
    np.savetxt("column.csv", np.column_stack([WIDE["time"], FIELD]), delimiter=",")
    np.savetxt("row.csv", np.vstack([np.arange(POINTS) / LAGS, FIELD]), delimiter=",")
    done = run(f"learn-dynamics column.csv {OPTIONS} --header-row 0 --dt {DT}")
    assert (done.status, "rises evenly" in done.err) == (2, True)
    done = run(f"learn-dynamics row.csv {OPTIONS} --header-row 1 --dt 1 --json")
    assert json.loads(done.out)["snapshots"] == 41
