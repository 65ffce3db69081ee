"""What the tests that open a page in a browser share. Their fixtures are in conftest.py."""

import pytest

# A browser is slow to start, and must have no network to reach.
NEEDS_BROWSER = [pytest.mark.slow, pytest.mark.loopback]
# A name that would run a script if a page took it for HTML. The `page` fixture checks that it never becomes an image.
MARKUP = "<img src=x onerror=document.title=1>"

# These are sizes for `page.set_viewport_size`.
DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}
