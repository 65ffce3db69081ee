"""Watching a game: from a replay or live, in the browser or as an animation."""
