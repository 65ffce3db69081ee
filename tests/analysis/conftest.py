import shutil

import pytest

TIMEOUT_MILLISECONDS = 30_000
_PROGRAM_NAMES = {"chromium": ("chromium", "chromium-browser", "google-chrome"), "firefox": ("firefox", "firefox-esr")}

# These switch off what Firefox would still fetch by itself after Playwright's own preferences.
_OFFLINE_FIREFOX = {
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "browser.region.update.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.blocklist.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,  # This number turns off DNS over HTTPS.
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


@pytest.fixture(scope="module", params=list(_PROGRAM_NAMES))
def browser(request):
    """Chromium, and then Firefox, as the system has them installed."""
    from playwright.sync_api import sync_playwright

    name = request.param
    program = next(filter(None, map(shutil.which, _PROGRAM_NAMES[name])), None)
    if not program:
        pytest.skip(f"{name.title()} is not installed")

    with sync_playwright() as playwright:
        if name == "chromium":
            launched = playwright.chromium.launch(executable_path=program)
        else:
            # This channel drives an ordinary Firefox over WebDriver BiDi, so it needs no driver and no patched build.
            launched = playwright.firefox.launch(
                channel="moz-firefox", executable_path=program, firefox_user_prefs=_OFFLINE_FIREFOX
            )
        with launched:
            yield launched


@pytest.fixture
def page(browser):
    """A page in each browser. The test fails if a script in it has an error, or if a name has become markup."""
    from playwright.sync_api import expect

    errors = []

    def record_if_error(message):
        if message.type == "error":
            errors.append(message.text)

    with browser.new_page(viewport={"width": 1280, "height": 750}) as page:
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", record_if_error)
        page.set_default_timeout(TIMEOUT_MILLISECONDS)
        expect.set_options(timeout=TIMEOUT_MILLISECONDS)
        yield page
        # A live page whose server has stopped keeps trying to reconnect, which is no fault.
        assert not [error for error in errors if "ws://" not in error]
        assert not page.locator("img[src=x]").count()
