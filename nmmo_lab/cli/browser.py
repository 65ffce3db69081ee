"""Showing a page to the person who ran a command."""

import os
import sys
import webbrowser


def open_in_browser(url: str) -> None:
    """Open a page, but only for a person at a desktop. Elsewhere a text browser would take the terminal over."""
    has_desktop = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if has_desktop and sys.stdout.isatty():
        webbrowser.open(url)
