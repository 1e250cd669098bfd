"""Standard output and standard error, such that no text is lost or lands in the wrong one."""

import io
import os
import sys
from contextlib import suppress
from typing import TextIO

from surestat._core.errors import InputError
from surestat._core.reporting.summary import printable


def prepare_streams() -> None:
    """Make both streams safe to write to, or refuse a closed standard output."""
    if sys.stderr is None:  # Printing to None would mean standard output.
        sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
    if sys.stdout is None:
        raise InputError("Standard output is closed. Redirect it to a file, or to /dev/null.")
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return
    # A terminal that lacks a letter shows its code. A pipe or file loses nothing.
    encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
    if isinstance(sys.stdout.buffer, io.RawIOBase):
        # Without a buffer, Python drops whatever a full disk or a pipe did not take at once.
        sys.stdout = open(sys.stdout.fileno(), "w", closefd=False)  # noqa: SIM115
    assert isinstance(sys.stdout, io.TextIOWrapper)
    sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def tell(kind: str, message: object) -> None:
    """Write one line to standard error. If that fails, the exit status still tells the truth."""
    with suppress(OSError):
        print(f"{kind}: {printable(message)}", file=sys.stderr)


def flush_or_discard(stream: TextIO | None) -> None:
    """Empty a stream. Python flushes once more as it exits, and would complain of a broken one."""
    if stream is None:
        return
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
