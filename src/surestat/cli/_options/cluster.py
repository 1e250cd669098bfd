"""The connection to a Dask scheduler."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.util import find_spec

from surestat._core.errors import InputError

_CONNECT_SECONDS = 10


def require_dask() -> None:
    """Refuse ``--scheduler`` where Dask is not installed."""
    if find_spec("distributed") is None:
        raise InputError("--scheduler needs Dask. Install surestat with its extra, surestat[dask].")


@contextmanager
def _without_logging() -> Iterator[None]:
    """Dask's many loggers, each with its own level, print tracebacks when a scheduler has gone."""
    logging.disable()
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Run a block on the cluster at `address`. Losing it ends the run with one message."""
    require_dask()
    from distributed import Client, KilledWorker
    from distributed.comm import CommClosedError

    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach --scheduler {address}: {error}") from error
    with _without_logging(), client:
        try:
            yield
        except Exception as error:
            is_lost = isinstance(error, CancelledError | KilledWorker | CommClosedError)
            if is_lost or client.status != "running":
                raise InputError(
                    f"The cluster at --scheduler {address} stopped, or lost its workers, before "
                    "the work was done. Nothing was written; run the command again."
                ) from error
            raise
