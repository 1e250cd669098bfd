"""The distances of many batches as a picture."""

from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib.figure import Figure

from surestat._core.reporting.plotting import COLOURS, label, new_figure
from surestat._core.types import Floats, Mask

_MOST_WRITTEN = 20  # batches; with more, a cell has no room for its number
_MOST_TICKS = 24
_SMALLEST_SCALE = 0.1  # So that noise does not fill the range of colours.


def plot_heat_map(
    distances: Floats,
    changed: Mask,
    broken: Mask,
    ticks: tuple[Sequence[Hashable], Sequence[Hashable]],
    titles: tuple[str, str],
) -> Figure:
    """Draw (columns, batches) distances, and mark the `changed` and the `broken` cells."""
    (names, batches), (title, axis_title) = ticks, titles
    figure, (panel,) = new_figure()
    figure.set_size_inches(np.clip(3.5 + 0.6 * len(batches), 7, 12), 2.2 + 0.34 * len(names))
    top = max(np.nan_to_num(distances).max(), _SMALLEST_SCALE)
    image = panel.imshow(distances, cmap="Blues", vmin=0, vmax=top, aspect="auto")
    figure.colorbar(image, label="distance")
    is_dark = distances > 0.6 * top
    if len(batches) <= _MOST_WRITTEN:
        for i, j in np.argwhere(np.isfinite(distances)):
            colour = "white" if is_dark[i, j] else "black"
            weight = "bold" if changed[i, j] else "normal"
            text = f"{distances[i, j]:.2f}" + "*" * int(changed[i, j])
            panel.text(j, i, text, ha="center", va="center", size=8, color=colour, weight=weight)
    else:
        rows, columns = np.nonzero(changed)
        size = min(20, (400 / len(batches)) ** 2)
        panel.scatter(columns, rows, size, np.where(is_dark[changed], "white", "black"), marker="*")
    panel.scatter(*np.nonzero(broken)[::-1], marker="x", color=COLOURS[1])

    shown = range(0, len(batches), -(-len(batches) // _MOST_TICKS))
    written = [label(batches[j], 19) for j in shown]
    slanted = sum(map(len, written)) > 60
    panel.set_xticks(shown, written, rotation=45 * slanted, ha="right" if slanted else "center")
    panel.set_yticks(range(len(names)), [label(name, 24) for name in names])
    key = "* changed" + "; x missing, of another type, or infinite" * bool(broken.any())
    panel.set_title(f"{label(title, 70)}\n{key}", size=11)
    panel.set_xlabel(label(axis_title))
    panel.grid(visible=False)
    return figure
