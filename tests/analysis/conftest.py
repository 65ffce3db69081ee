import shutil

import pytest

TIMEOUT_MILLISECONDS = 30_000


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A browser's page. The test fails if a script in it has an error, or if a name has become markup."""
    from playwright.sync_api import expect

    errors = []

    def record_if_error(message):
        # A live page whose server has stopped keeps trying to reconnect, which is no fault.
        if message.type == "error" and "WebSocket connection" not in message.text:
            errors.append(message.text)

    with browser.new_page(viewport={"width": 1280, "height": 750}) as page:
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", record_if_error)
        page.set_default_timeout(TIMEOUT_MILLISECONDS)
        expect.set_options(timeout=TIMEOUT_MILLISECONDS)
        yield page
        assert not errors
        assert not page.locator("img[src=x]").count()
