"""One self-contained HTML page for a result: no scripts, and nothing to fetch."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING
from warnings import catch_warnings, filterwarnings

from surestat import __version__
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import printable
from surestat.files._output.safe import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Matplotlib's settings and the warning filters belong to the process, not to a thread.
_DRAWING = Lock()


def write_report(
    result: Result, path: Path, *, command: str | None = None, warnings: Sequence[str] = ()
) -> None:
    """Write a result and its plot as an HTML page, with the run's `command` and `warnings`."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = printable
    summary = result.summary()
    with _DRAWING:
        picture = _to_data_url(result.plot())
    page = environment.get_template("report.html").render(
        summary=summary,
        picture=picture,
        command=command,
        warnings=list(dict.fromkeys([*summary.warnings, *warnings])),
        version=__version__,
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")


def _to_data_url(figure: "Figure") -> str:
    """Return an SVG. Its text is left to the browser, which has fonts for every script."""
    import matplotlib.pyplot as plt

    # As pixels, a million points take no more room than a hundred.
    for panel in figure.axes:
        for marks in [*panel.collections, *panel.lines]:
            marks.set_rasterized(True)
    picture = io.BytesIO()
    with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "surestat"}), catch_warnings():
        filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(picture, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    plt.close(figure)
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
