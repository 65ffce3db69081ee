"""Writing and reading recordings of play, for offline learning. Start with recordings.py."""
