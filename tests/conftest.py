import shlex
from types import SimpleNamespace

import pytest

from surestat.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command line in a scratch folder, and return its status and output."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        status = main(shlex.split(line))
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes on the loopback interface."""
    from dask.distributed import LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    """Make the cluster Dask's scheduler for one test."""
    with cluster.get_client() as client:
        yield client
