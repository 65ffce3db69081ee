"""A hook of MkDocs, which adds the docstrings to the site's copy of docs/reference/python.md.

That page lists the public names in tables whose first column is headed "Name". It has none of mkdocstrings' markup, so
that it reads well in the repository. On the site, each name becomes a link to its docstring at the end of the page.

Only documented names are promised, so a class shows only the members that its row names, or a table that is headed by
the class's name. A class that its row calls an enum shows them all. A class whose own name is not public is named in
an HTML comment instead of in backticks.
"""

import json
import re
from typing import Any

PYTHON_PAGE = "reference/python.md"


def table_rows(markdown: str, heading: str) -> list[str]:
    """Return the rows of all the tables whose first column has this heading."""
    bodies = re.findall(rf"^\| {re.escape(heading)} \|.*\n\|-.*\n((?:\|.*\n?)+)", markdown, re.MULTILINE)
    return [row for body in bodies for row in body.splitlines()]


def names_in(text: str) -> list[str]:
    """Return the names that stand in backticks or in HTML comments."""
    return re.findall(r"(?:`|<!-- )([\w.]+)(?:\(.*?\))?(?:`| -->)", text)


def first_column(markdown: str, heading: str) -> list[str]:
    """Return the names in the first column of all the tables that have this heading there."""
    return [name for row in table_rows(markdown, heading) for name in names_in(row.split("|")[1])]


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    if page.file.src_uri != PYTHON_PAGE:
        return markdown

    blocks = ["## Signatures and docstrings"]
    for row in table_rows(markdown, "Name"):
        _start, name_cell, description, _end = row.split("|")
        for name in names_in(name_cell):
            class_name = name.rpartition(".")[2]
            named_members = list(dict.fromkeys(names_in(description) + first_column(markdown, f"`{class_name}`")))
            is_enum = bool(re.search(r"\benums?\b", description))
            options = {"members": is_enum or named_members, "inherited_members": named_members}
            blocks.append(f"::: {name}\n    options: {json.dumps(options)}")

        linked_cell = re.sub(r"`([\w.]+)`", r"[`\1`][\1]", name_cell)
        markdown = markdown.replace(row, f"|{linked_cell}|{description}|")
    return "\n\n".join([markdown, *blocks])
