"""Results in words, for the terminal, the tables' captions and the report alike.

Start with findings.py, which says who leads and how surely. subjects.py says what was played.
"""
