"""How a run ends: with a status, and at most one message."""

import atexit
import gc
import io
import os
import sys
import traceback
from collections.abc import Sequence

from surestat._core.errors import InputError, NoEstimateError
from surestat._core.reporting.summary import printable


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if arguments is None:
        _reduce_garbage_collection()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that lacks a letter shows its code. A pipe or file loses nothing.
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        # Imported here, so that Ctrl-C is quiet from the first moment.
        from surestat.cli._app import run

        status = run(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
    except (BrokenPipeError, SystemExit):  # Rich, which prints the help, raises the second.
        # Python flushes once more as it exits, and would complain about the same pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except MemoryError:
        return _fail("There is not enough memory for this request.")
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else error)
    except (InputError, NoEstimateError) as error:
        return _fail(error)
    except Exception:
        # Python's own status would be 1, which a script takes for a met --fail-below.
        traceback.print_exc()
        return 70
    return status


def _reduce_garbage_collection() -> None:
    """Skip the collector's scans of the imported modules, which take a third of a short run."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _fail(cause: object) -> int:
    print(f"error: {printable(' '.join(str(cause).splitlines()))}", file=sys.stderr)
    return 2
