"""Self-contained HTML pages. Whatever goes into one stays text."""

import base64
import gc
import io
import math
import warnings
from collections.abc import Iterable, Sequence
from html import escape
from numbers import Real
from pathlib import Path
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from svmrl_ros.files import save_output
from svmrl_ros.recording.text import cell_text

_DOTS_PER_INCH = 110
_FIGURES_KEPT = 5
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
       max-width: 1100px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h2 { margin-top: 1.8em; border-bottom: 1px solid #d5dae1 }
figure { margin: 1em 0 }
img { max-width: 100% }
figcaption, caption { color: #566070; font-size: 14px; text-align: left; caption-side: bottom }
.table { overflow-x: auto; margin: 1em 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { padding: .25em .8em; text-align: left; border-bottom: 1px solid #e4e8ed }
th { background: #f2f4f7 }
.number { text-align: right }
.notice { background: #fff4e0; border-left: 4px solid #e08a00; padding: .5em 1em }
pre { background: #f2f4f7; padding: 1em; overflow-x: auto }
summary { cursor: pointer; margin: .5em 0 }
"""
# The page needs nothing but its own style and images, so the browser may load nothing else.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Page:
    """A page that is built from top to bottom and then saved as one file."""

    def __init__(self, title: str) -> None:
        self._title = escape(title)
        self._parts = [f"<h1>{self._title}</h1>"]
        self._figures = 0

    def heading(self, text: str, level: int = 2) -> None:
        """Start a section, or with `level` 3 a subsection."""
        self._parts.append(f"<h{level}>{escape(text)}</h{level}>")

    def paragraph(self, text: str) -> None:
        """Add running text."""
        self._parts.append(f"<p>{escape(text)}</p>")

    def notice(self, text: str) -> None:
        """Add a paragraph that the reader must not miss."""
        self._parts.append(f'<p class="notice">{escape(text)}</p>')

    def listing(self, summary: str, text: str) -> None:
        """Add the text of a file, folded away under a summary."""
        self._parts.append(_folded(summary, f"<pre>{escape(text)}</pre>"))

    def table(
        self,
        header: Sequence[str],
        rows: Iterable[Sequence[Any]],
        caption: str = "",
        folded: bool = False,
    ) -> None:
        """Add a table, whose cells `cell_text` writes. `folded` hides it under its caption."""
        body = [list(row) for row in rows]
        styles = [
            ' class="number"' if any(isinstance(row[column], Real) for row in body) else ""
            for column in range(len(header))
        ]

        def line(tag: str, cells: Sequence[Any]) -> str:
            pairs = zip(styles, cells, strict=True)
            inner = (f"<{tag}{style}>{escape(cell_text(cell))}</{tag}>" for style, cell in pairs)
            return f"<tr>{''.join(inner)}</tr>"

        lines = "\n".join([line("th", header), *(line("td", row) for row in body)])
        table = f'<div class="table"><table>{lines}</table></div>'
        if folded:
            self._parts.append(_folded(caption, table))
        else:
            self._parts.append(f"<figure>{table}{_caption(caption)}</figure>")

    def figure(self, figure: Figure, caption: str = "") -> None:
        """Add a Matplotlib figure as an embedded image."""
        # Earlier figures are reference cycles that hold megabytes of pixels each.
        self._figures += 1
        if self._figures % _FIGURES_KEPT == 0:
            gc.collect()
        image = base64.b64encode(png(figure)).decode("ascii")
        self._parts.append(
            f'<figure><img alt="{escape(caption)}" src="data:image/png;base64,{image}">'
            f"{_caption(caption)}</figure>"
        )

    def html(self) -> str:
        """Return the whole document."""
        body = "\n".join(self._parts)
        return (
            '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f"<title>{self._title}</title><style>{_STYLE}</style></head>\n"
            f"<body>\n{body}\n</body></html>\n"
        )

    def save(self, path: Path) -> None:
        """Write the document, whole or not at all."""
        save_output(path, self.html())


def new_figure(
    rows: int = 1, columns: int = 1, row_height: float = 2.6, fitted: bool = True, **sharing: Any
) -> tuple[Figure, Any]:
    """Return a figure as wide as a page, and its axes as a `rows` by `columns` array.

    It needs no display, and pyplot does not keep it alive. `sharing` is `sharex` or `sharey`.

    Args:
        fitted: Fit the margins to the labels, which takes longer than the drawing.
    """
    figure = Figure(figsize=(10, rows * row_height), dpi=_DOTS_PER_INCH, constrained_layout=fitted)
    FigureCanvasAgg(figure)
    axes = figure.subplots(rows, columns, squeeze=False, **sharing)
    for panel in axes.flat:
        panel.grid(alpha=0.3)
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def new_panels(
    count: int, columns: int, row_height: float, **sharing: Any
) -> tuple[Figure, list[Any]]:
    """Return a `new_figure` with this many panels in rows of at most `columns`, and the panels."""
    figure, axes = new_figure(
        math.ceil(count / columns), min(count, columns), row_height, **sharing
    )
    for spare in axes.flat[count:]:
        spare.remove()
    return figure, list(axes.flat[:count])


def png(figure: Figure) -> bytes:
    """Return a figure as it appears on a page."""
    image = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        # `savefig` would draw it twice.
        FigureCanvasAgg(figure).print_png(image, metadata={"Software": None})
    return image.getvalue()


def literal(text: str, length: int = 40) -> str:
    """Return a user's name so that Matplotlib draws it as it is, shortened to `length`.

    Matplotlib takes text between dollar signs for a formula, and a legend skips a label that
    starts with an underscore.
    """
    shown = "".join(letter if letter.isprintable() else "?" for letter in text)
    if len(shown) > length:
        shown = "…" + shown[1 - length :]
    return (" " if shown.startswith("_") else "") + shown.replace("$", r"\$")


def _caption(text: str) -> str:
    return f"<figcaption>{escape(text)}</figcaption>" if text else ""


def _folded(summary: str, html: str) -> str:
    return f"<details><summary>{escape(summary)}</summary>{html}</details>"
