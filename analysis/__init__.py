"""Turning result files and replays into tables, figures, reports and pictures.

- results/ reads result files and runs, and groups those that can be compared.
- statistics/ computes scores, intervals, ratings and win rates.
- tables/ and figures/ lay those numbers out, and render/ writes them as TSV, Markdown, LaTeX or an HTML report.
- viewer/ shows a game, in the browser or as a GIF.

Start with `summarize` in tables/summary.py, which goes from a folder of results to a leaderboard.
"""
