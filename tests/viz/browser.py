"""Headless Chromium, with no network."""

import shutil

import pytest

FLAGS = [
    "--enable-unsafe-swiftshader",  # WebGL without a GPU
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture(name="page")
def offline_page():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_context(offline=True, viewport={"width": 900, "height": 600}).new_page()
        page.set_default_timeout(120_000)
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "request", lambda request: faults.append(request.url) if request.url.startswith("http") else None
        )
        yield page
        browser.close()
    assert not faults
