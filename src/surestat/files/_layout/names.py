"""From the cells of a header to one distinct name for each column."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, zip_longest
from unicodedata import normalize

from surestat._core.checks import listing
from surestat._core.errors import warn

Row = Sequence[str]

# What survey tools write under a question that has one answer.
RESPONSE = ("Response", "Open-Ended Response")


def joined(upper: Row, lower: Row) -> list[str]:
    """Return names such as "Price: 2024". A group's name holds for the empty cells to its right."""
    cells = [*zip_longest(upper, lower, fillvalue="")]
    groups: Iterable[str] = accumulate([a for a, _ in cells], lambda group, a: a or group)
    return [
        a if b in ("", *RESPONSE) else ": ".join(filter(None, [group, b]))
        for group, (a, b) in zip(groups, cells, strict=True)
    ]


def tidied(names: Row, label: str) -> list[str]:
    """Return names without stray spaces. All duplicates are numbered, so none wins by chance."""
    names = [normalize("NFC", " ".join(name.split())) for name in names]
    counts, taken, numbered = Counter(filter(None, names)), set(names), []
    last: Counter[str] = Counter()
    for name in names:
        new = name
        while counts[name] > 1 and new in taken:
            last[name] += 1
            new = f"{name}_{last[name]}"
        taken.add(new)
        numbered.append(new)
    if renamed := [new for new, name in zip(numbered, names, strict=True) if new != name]:
        warn(f"{label} has duplicate column names, which were numbered: {listing(renamed, 6)}.")
    return numbered
