"""Tables of results, on disk and in the terminal.

Start with summary.py, which summarizes a folder of results. study_summary.py does the same for training runs. The other
modules turn a DataFrame of numbers into a table of text.
"""
