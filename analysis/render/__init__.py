"""Writing tables and figures out: as TSV, Markdown or LaTeX, in the terminal, or as one HTML report.

Start with report.py, which builds the report from the sections in report_sections.py. terminal.py, html_markup.py,
markdown.py and latex.py each draw a `Table`, and layout.py fits one into a width.
"""
