"""Recordings of a player's steps, for imitation and offline learning.

recordings.py reads them in batches, and is the one to start with. recorder.py plays the episodes,
recording_writer.py writes them, and recording_files.py has the file format.
"""
