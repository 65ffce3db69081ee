"""Reading results, and grouping those that can be compared. Start with repeats.py."""
