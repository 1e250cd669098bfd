"""From the bytes of a text file to UTF-8 with plain line ends, and its separator."""

import gzip
import io
import re
import zlib
from pathlib import Path

import chardet

from surestat._core.checks import check_memory
from surestat._core.errors import InputError, warn
from surestat.files._source import MAX_UNPACKED_BYTES, check_unpacked_size

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
_SEPARATORS = ",;\t|"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
# The unit separator, which no table holds: a file split at it has one column.
NO_SEPARATOR = "\x1f"


def read_text(path: Path, label: str, encoding: str | None) -> bytes:
    """Return a plain or gzipped file as UTF-8."""
    return _to_utf8(_read_bytes(path, label), label, encoding)


def _read_bytes(path: Path, label: str) -> bytes:
    check_memory(
        f"Reading {label}", 3 * path.stat().st_size, "Save it as a folder of Parquet files."
    )
    data = path.read_bytes()
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        with gzip.open(io.BytesIO(data)) as stream:
            # Few tables shrink tenfold. Beyond that, the size is measured before memory is taken.
            start = stream.read(min(10 * len(data), MAX_UNPACKED_BYTES))
            size = stream.seek(MAX_UNPACKED_BYTES + 1)
            check_unpacked_size(label, size)
            return start if size == len(start) else gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{label} is a damaged gzip file: {error}.") from error


def _to_utf8(data: bytes, label: str, encoding: str | None) -> bytes:
    found = (
        encoding
        or chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    )
    if found is None:
        raise InputError(
            f"{label} holds control codes, so it does not look like text. Save it as CSV, Parquet "
            "or xlsx; if it is text, name its --encoding."
        )
    if encoding is None and not found.lower().startswith(("ascii", "utf-8")):
        warn(f"{label} was read as {found}; --encoding names another encoding.")
    if encoding is not None or found not in ("ascii", "utf-8"):
        try:
            data = data.decode(found).removeprefix("\ufeff").encode()
        except (LookupError, UnicodeError) as error:
            raise InputError(
                f"{label} cannot be read as {found}: {error}. Try --encoding."
            ) from error
    # Polars knows no lines that end in a bare carriage return.
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def find_separator(data: bytes, given: str | None) -> str:
    """Return the character between cells, or `NO_SEPARATOR` for a single column."""
    if given is not None:
        separator = _SEPARATOR_NAMES.get(given, given)
        if len(separator.encode()) != 1 or separator in '"\r\n':
            raise InputError(f"--separator is {given!r}; give one character, 'tab' or 'space'.")
        return separator
    sample = data[: 2**16].decode(errors="ignore")
    candidates = [s for s in _SEPARATORS if _may_be_in_header(s, sample)]
    if len(candidates) > 1:
        # On a few rows, the detector would cut 70,5;1,82 at its commas.
        candidates = [s for s in candidates if _parts_decimal_commas(s, sample)] or candidates
    # With nothing to choose from, the detector's slow import is saved.
    if len(candidates) < 2:
        return candidates[0] if candidates else NO_SEPARATOR
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=candidates)
    return (dialect and dialect.delimiter) or NO_SEPARATOR


def _may_be_in_header(separator: str, sample: str) -> bool:
    """Whether a separator first shows on the first line or among words, and not as in 1,5."""
    lines = sample.split("\n")
    holding = [i for i, line in enumerate(lines) if separator in line and re.search(r"\w", line)]
    return bool(holding) and (holding[0] == 0 or bool(re.search(r"[^\W\deE]", lines[holding[0]])))


def _parts_decimal_commas(separator: str, sample: str) -> bool:
    """Whether a separator is on each line that has a comma, and between two numbers such as 1,5."""
    if separator == "," or not re.search(rf"\d,\d+{re.escape(separator)}-?\d+,\d", sample):
        return False
    return all(separator in line for line in sample.split("\n")[:50] if "," in line)
