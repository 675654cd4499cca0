"""Chromium, for tests of the page. Import `browser` and `page` into a module outside this folder."""

import shutil
from contextlib import contextmanager

import pytest

from tests.desk import PATIENCE
from tests.ui.looks import NARROW


@contextmanager
def chromium():
    path = shutil.which("chromium")
    if path is None:
        pytest.skip("there is no `chromium` on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE * 1000)
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=quiet) as browser:
        yield browser


@contextmanager
def phone(browser, **options):
    """A tab of a fresh profile. A script that fails or that the policy stops fails the test, as does another host."""
    with browser.new_context(viewport=NARROW, **options) as context:
        context.set_default_timeout(PATIENCE * 1000)
        errors, fetched = [], []
        context.on("weberror", lambda thrown: errors.append(thrown.error))
        context.on("console", lambda said: errors.append(said.text) if "Content Security" in said.text else None)
        context.on("request", lambda request: fetched.append(request.url.removeprefix("blob:")))
        yield context.new_page()
        assert errors == []
        assert [url for url in fetched if not url.startswith("http://127.0.0.1:")] == []


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop on this thread, so it must be gone before another module's tests run."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with phone(browser) as page:
        yield page


def log_in(page, address, token):
    """Opens the address, which may name a view, and returns once the session has begun."""
    page.goto(address)
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Log out").wait_for()
