"""Writing tables and figures out: as TSV, Markdown or LaTeX, in the terminal, or as one HTML report.

Start with report.py, which builds the report from the sections in report_sections.py.
"""
