"""Pieces of a page, in which users' text stays text."""

from html import escape

from matplotlib.figure import Figure

from analysis.render.text_tables import TextTable

Part = str | tuple[str, Figure]  # HTML, or a figure with its name


def tag(name: str, text: str, kind: str = "") -> str:
    return f"<{name}{f' class={kind}' * bool(kind)}>{escape(text)}</{name}>"


def terms(meanings: dict[str, str]) -> str:
    return f"<dl>{''.join(tag('dt', term) + tag('dd', meaning) for term, meaning in meanings.items())}</dl>"


def table(content: TextTable) -> str:
    headings, rows = content
    lines = [
        "".join(tag(cell, text, "long" * (len(text) > 32)) for text in row)
        for cell, row in [("th", headings), *(("td", row) for row in rows)]
    ]
    return f"<div class=table><table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table></div>"
