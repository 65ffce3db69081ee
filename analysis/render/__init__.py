"""Writing HTML, Markdown, LaTeX and TSV. report.py builds the HTML report."""
