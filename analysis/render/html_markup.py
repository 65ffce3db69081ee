"""Pieces of an HTML page. Each takes plain text and escapes it, so that users' names never become markup."""

import base64
from collections.abc import Callable, Sequence
from html import escape

from matplotlib.figure import Figure

from analysis.figures.saving import svg_for_page
from analysis.figures.style import PAPER_WIDTH, PHONE_WIDTH, Shades
from analysis.tables.table import Cell, Column, Table

_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>{title}</title><style>{style}</style></head><body><h1>{title}</h1>
{body}
</body></html>
"""
_PHONE = "screen and (max-width: 560px)"
_STYLE = """
body { max-width: 980px; margin: 2em auto; padding: 0 16px; font: 15px/1.5 system-ui, sans-serif; color: #1c1e21; }
h1, h2, p, li, dd, summary { overflow-wrap: anywhere; }
h2 { margin: 2em 0 .4em; border-bottom: 1px solid #ccc; line-height: 1.3; }
h2 small { display: inline-block; font: 13px monospace; color: #555; }
h3, summary { margin: 1.4em 0 .4em; font-size: 17px; font-weight: 700; }
summary { cursor: pointer; }
.finding { padding: .6em 1em; border-left: 4px solid #1c1e21; background: #f2f4f6; font-size: 17px; }
.finding a { display: block; font-size: 14px; color: #555; }
.note, dl, figcaption { font-size: 14px; color: #555; }
.note, dl { margin: .5em 0; }
.warnings { padding-left: 1.2em; font-size: 14px; color: #9a3412; }
dt, dd { display: inline; margin: 0; }
dt { font-weight: 600; }
dt::after { content: ": "; }
figure { margin: 1em 0; }
img { width: 100%; max-width: 720px; }

.table { overflow-x: auto; }
table { border-collapse: collapse; font-size: 14px; line-height: 1.3; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 9px; border-bottom: 1px solid #ddd; text-align: right; vertical-align: baseline; }
th { vertical-align: bottom; }
td span { white-space: nowrap; }
.interval { color: #555; }
.text { text-align: left; }
.long { min-width: 7em; overflow-wrap: anywhere; }
.swatch { padding-left: 10px; margin-right: 5px; font-size: 9px; vertical-align: 1px; print-color-adjust: exact; }

@media PHONE {
  body { margin: 1em auto; }
  h1 { font-size: 24px; }
  h2 { font-size: 20px; }
  th, td { padding: 4px 5px; }
  .interval { display: block; font-size: 12px; }
  tr > :first-child { position: sticky; left: 0; background: white; }
}
@media print {
  body { margin: 0; padding: 0; font-size: 10pt; }
  .finding { font-size: 11pt; }
  .note, dl, figcaption, .warnings { font-size: 8.5pt; }
  h2, h3 { break-after: avoid; }
  figure, tr { break-inside: avoid; }
  img { max-width: 5.5in; }
  details:not([open]) { display: none; }
  .table { overflow: visible; }
  table { font-size: 8pt; }
  th, td { padding: 2px 4px; }
  .crowded th { min-width: 0; overflow-wrap: anywhere; }
  .interval { display: block; }
}
""".replace("PHONE", _PHONE)

_MAX_UNBROKEN_TEXT = 12  # A name with more characters than this may be broken anywhere.
_MAX_UNCROWDED_COLUMNS = 9  # In print, a table with more than this breaks its headings anywhere too.


def page(title: str, parts: Sequence[str]) -> str:
    """Return a whole page that needs no other file. `parts` are HTML."""
    return _PAGE.format(title=escape(title), style=_STYLE, body="\n".join(parts))


def tag(name: str, text: str, css_class: str = "") -> str:
    """Return an element that holds `text`."""
    attribute = f' class="{css_class}"' if css_class else ""
    return f"<{name}{attribute}>{escape(text)}</{name}>"


def heading(title: str, mode: str, anchor: str) -> str:
    """Return the heading of a section, with the name that its results have in files and warnings."""
    name = "" if mode.lower() == title.lower() else f" {tag('small', mode)}"
    return f'<h2 id="{anchor}">{escape(title)}{name}</h2>'


def finding(text: str, title: str, anchor: str) -> str:
    """Return a finding, under a link to its section if it has a `title`."""
    link = f'<a href="#{anchor}">{escape(title)}</a>' if title else ""
    return f'<p class="finding">{link}{escape(text)}</p>'


def note(text: str) -> str:
    return tag("p", text, "note") if text else ""


def warnings(sentences: Sequence[str]) -> str:
    items = "".join(tag("li", sentence) for sentence in dict.fromkeys(sentences))
    return f'<ul class="warnings">{items}</ul>' if items else ""


def folded(summary: str, inner_html: str) -> str:
    """Return a part that stays hidden until its summary is clicked. `inner_html` is not escaped."""
    return f"<details>{tag('summary', summary)}{inner_html}</details>"


def table(content: Table, shades: Shades | None = None) -> str:
    """Return a table with the notes that explain it. It scrolls sideways if it is wider than the page.

    A name in the first column gets a swatch of its colour in `shades`.
    """
    content = content.tidied()
    head = "".join(tag("th", column.heading, _classes(column, column.heading)) for column in content.columns)
    rows = [f"<thead><tr>{head}</tr></thead>"]
    for row in content.rows:
        shade = (shades or {}).get(row[0].text)
        swatches = [f'<i class="swatch" style="background: {shade}"></i>' if shade else "", *[""] * len(row)]
        rows.append(f"<tr>{''.join(map(_cell, content.columns, row, swatches))}</tr>")

    terms = [f"<div>{tag('dt', term)}{tag('dd', meaning)}</div>" for term, meaning in content.meanings.items()]
    explanation = note(" ".join(content.notes)) + (f"<dl>{''.join(terms)}</dl>" if terms else "")
    classes = "table crowded" if len(content.columns) > _MAX_UNCROWDED_COLUMNS else "table"
    return f'<div class="{classes}"><table>{"".join(rows)}</table></div>{explanation}'


def _cell(column: Column, cell: Cell, swatch: str) -> str:
    if column.is_text:
        return f'<td class="{_classes(column, cell.text)}">{swatch}{escape(cell.text)}</td>'
    interval = f" {tag('span', cell.interval, 'interval')}" if cell.interval else ""
    return f"<td>{tag('span', cell.text)}{interval}</td>"


def _classes(column: Column, text: str) -> str:
    classes = ["text"] if column.is_text else []
    if len(text) > _MAX_UNBROKEN_TEXT:
        classes.append("long")
    return " ".join(classes)


def figure(name: str, draw: Callable[[float], Figure], caption: str) -> str:
    """Return a figure that is drawn twice, for a phone and for any wider page. `draw` takes the width."""
    narrow, wide = (_data_url(draw(width)) for width in (PHONE_WIDTH, PAPER_WIDTH))
    picture = f'<picture><source media="{_PHONE}" srcset="{narrow}"><img alt="{escape(name)}" src="{wide}"></picture>'
    return f"<figure>{picture}{tag('figcaption', caption) if caption else ''}</figure>"


def _data_url(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg_for_page(figure)).decode()}"
