"""The tables that people read, each defined once for the terminal, HTML, Markdown and LaTeX.

Start with summary.py, which summarizes a folder of results. study_summary.py does the same for training runs. table.py
says what a table is, and the other modules make one from a DataFrame of numbers.
"""
