"""Showing a page."""

import os
import sys
import webbrowser


def open_in_browser(url: str) -> None:
    """Only for a person at a desktop: elsewhere a text browser would take the terminal over."""
    has_desktop = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if has_desktop and sys.stdout.isatty():
        webbrowser.open(url)
