"""How a run ends: with a status, and at most one message."""

import atexit
import gc
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress

from surestat._core.errors import InputError, NoEstimateError
from surestat.cli._streams import flush_or_discard, prepare_streams, tell

_M_ARENA_MAX = -8


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if arguments is None:
        _reduce_garbage_collection()
        _spare_address_space()
        # Otherwise polars cannot open a Parquet file that has times at an offset such as +05:30.
        os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    try:
        prepare_streams()
        # Imported here, so that Ctrl-C is quiet from the first moment.
        from surestat.cli._app import run

        return run(sys.argv[1:] if arguments is None else arguments)
    except (BrokenPipeError, SystemExit):  # Rich, which prints the help, raises the second.
        return 141
    except KeyboardInterrupt:
        return 130
    except MemoryError:
        return _fail("There is not enough memory for this request.")
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else error)
    except (InputError, NoEstimateError) as error:
        return _fail(error)
    except BaseException:  # A panic in polars is no Exception.
        # Python's own status would be 1, which a script takes for a met --fail-below.
        traceback.print_exc()
        return 70
    finally:
        flush_or_discard(sys.stdout)
        flush_or_discard(sys.stderr)


def _reduce_garbage_collection() -> None:
    """Skip the collector's scans of the imported modules, which take a third of a short run."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _spare_address_space() -> None:
    """Under ``ulimit -v``, stop glibc from reserving 64 MB a thread, which is a gigabyte in all."""
    if sys.platform != "linux":
        return
    import resource

    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        import ctypes

        with suppress(AttributeError):  # Another C library has no such setting.
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _fail(cause: object) -> int:
    tell("error", " ".join(str(cause).splitlines()))
    return 2
