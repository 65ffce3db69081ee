"""Scores, intervals, ratings and win rates.

Start with standings.py, which ranks policies by their task score, with the intervals of intervals.py. wins.py does the
same for games that are played to win. seed_statistics.py compares groups of training runs, and scores.py makes
upstream's tables.
"""
