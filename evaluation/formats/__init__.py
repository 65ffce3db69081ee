"""The files that an evaluation writes. Start with result_files.py."""
