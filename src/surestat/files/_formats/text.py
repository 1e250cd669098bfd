"""From the bytes of a text file to UTF-8, and its separator."""

import codecs
import gzip
import io
import re
import zlib

import chardet

from surestat._core.errors import InputError, warn
from surestat.files._source import MAX_UNPACKED_BYTES, check_unpacked_size

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
_SEPARATORS = ",;\t|"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
SAMPLE_BYTES = 2**16
# The unit separator, which no table holds: a file split at it has one column.
NO_SEPARATOR = "\x1f"


def to_text(data: bytes, label: str, encoding: str | None) -> bytes:
    """Return a plain or gzipped file as UTF-8."""
    return _without_end_mark(_to_utf8(_without_end_mark(_unpacked(data, label)), label, encoding))


def _without_end_mark(data: bytes) -> bytes:
    """Drop the Ctrl-Z with which DOS programs end a file."""
    mark = re.search(rb"(?<!\0)\x1a+\s*\Z", data[-130:])
    return data[: -len(mark[0])] if mark else data


def _unpacked(data: bytes, label: str) -> bytes:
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


def _is_utf8(data: bytes) -> bool:
    blocks = (data[i : i + SAMPLE_BYTES] for i in range(0, len(data), SAMPLE_BYTES))
    try:
        return data.isascii() or all(codecs.iterdecode(blocks, "utf-8"))
    except UnicodeDecodeError:
        return False


def _to_utf8(data: bytes, label: str, encoding: str | None) -> bytes:
    # The detector is slower than the parser, and past its start a valid file tells it nothing.
    sample = data[:SAMPLE_BYTES].decode(errors="ignore").encode() if _is_utf8(data) else data
    found = (
        encoding
        or chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=_ENCODINGS)[
            "encoding"
        ]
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
            # Windows-1252 has no letter for five bytes, which stay apart as their codes.
            data = (
                data.decode(found, "strict" if encoding else "backslashreplace")
                .removeprefix("\ufeff")
                .encode()
            )
        except (LookupError, UnicodeError) as error:
            raise InputError(
                f"{label} cannot be read as {found}: {error}. Try --encoding."
            ) from error
    return data


def find_separator(data: bytes, given: str | None) -> str:
    """Return the character between cells, or `NO_SEPARATOR` for a single column."""
    if given is not None:
        separator = _SEPARATOR_NAMES.get(given, given)
        if len(separator.encode()) != 1 or separator in '"\r\n':
            raise InputError(f"--separator is {given!r}; give one character, 'tab' or 'space'.")
        return separator
    sample = data[:SAMPLE_BYTES].decode(errors="ignore").replace("\r\n", "\n").replace("\r", "\n")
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
    if separator not in sample:
        return False
    lines = enumerate(sample.split("\n"))
    holding = ((i, line) for i, line in lines if separator in line and re.search(r"\w", line))
    index, line = next(holding, (None, ""))
    return index == 0 or bool(re.search(r"[^\W\deE]", line))


def _parts_decimal_commas(separator: str, sample: str) -> bool:
    """Whether a separator is on each line that has a comma, and between two numbers such as 1,5."""
    if separator == "," or not re.search(rf"\d,\d+{re.escape(separator)}-?\d+,\d", sample):
        return False
    return all(separator in line for line in sample.split("\n")[:50] if "," in line)
