"""Turning result files and replays into tables, figures, reports and pictures.

- results/ reads result files and runs, and groups those that can be compared.
- statistics/ computes scores, intervals, ratings and win rates.
- wording/ says what was played and what was found.
- tables/ and figures/ lay those numbers out, and render/ writes them as TSV, Markdown, LaTeX or an HTML report.
- viewer/ shows a game, in the browser or as a GIF.

Start with `summarize` in tables/summary.py, which goes from a folder of results to a leaderboard.

There are two kinds of seed, and two kinds of interval. Policies are compared over the episodes of their *evaluation
seeds* (statistics/standings.py). Settings are compared over their *training seeds*, where each run gives one score
(results/comparisons.py). "Upstream" is the repository NeuralMMO/baselines, and the three scripts here keep the names
of its own.
"""
