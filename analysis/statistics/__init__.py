"""Scores, intervals, ratings and win rates. Start with standings.py."""
