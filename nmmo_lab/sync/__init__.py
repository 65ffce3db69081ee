"""Copying a run to a remote store and back. Start with transfer.py."""
