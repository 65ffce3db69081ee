"""Pieces of an HTML page. Each takes plain text and escapes it, so that users' names never become markup."""

import base64
import io
from html import escape

from matplotlib.figure import Figure

from analysis.figures.style import styled
from analysis.render.text_tables import TextTable

_MAX_UNWRAPPED_CELL = 32  # A cell with more characters than this may take several lines.


def tag(name: str, text: str, css_class: str = "") -> str:
    """Return an element that holds `text`."""
    attribute = f" class={css_class}" if css_class else ""
    return f"<{name}{attribute}>{escape(text)}</{name}>"


def note(text: str) -> str:
    return tag("p", text, "note")


def warning(text: str) -> str:
    return tag("p", text, "warning")


def definitions(meanings: dict[str, str]) -> str:
    """Return a list of terms, each with its meaning."""
    entries = "".join(tag("dt", term) + tag("dd", meaning) for term, meaning in meanings.items())
    return f"<dl>{entries}</dl>"


def table(content: TextTable) -> str:
    """Return a table that scrolls sideways if it is wider than the page."""
    head = _table_row("th", content.headings, content.num_name_columns)
    body = "".join(_table_row("td", row, content.num_name_columns) for row in content.rows)
    return f"<div class=table><table>{head}{body}</table></div>"


def _table_row(cell_tag: str, texts: list[str], num_name_columns: int) -> str:
    cells = []
    for column, text in enumerate(texts):
        alignment = "name" if 0 < column < num_name_columns else ""  # The first column is always set left.
        cells.append(tag(cell_tag, text, "long" if len(text) > _MAX_UNWRAPPED_CELL else alignment))
    return f"<tr>{''.join(cells)}</tr>"


def folded(summary: str, inner_html: str) -> str:
    """Return a part that stays hidden until its summary is clicked. `inner_html` is not escaped."""
    return f"<details>{tag('summary', summary)}{inner_html}</details>"


@styled
def image(name: str, figure: Figure) -> str:
    """Return an image that holds the figure as SVG, so that the page needs no other file."""
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    encoded = base64.b64encode(svg.getvalue()).decode()
    return f'<img alt="{escape(name)}" src="data:image/svg+xml;base64,{encoded}">'
