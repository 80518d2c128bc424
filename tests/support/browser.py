"""Real Chromium, watched for console errors and for requests that leave the server."""

import os
import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.waiting import wait_until

_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PATIENCE_MS = 60_000
MARKUP = "</script><img src=x onerror=alert(1)><!--"  # users' text, which must stay text


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_FLAGS)
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, origin, *, allowed=(), width=1440, height=900, scheme="light"):
    """A page in a fresh profile. Leaving fails on a dialog, an error not among `allowed`, or a request elsewhere."""
    context = browser.new_context(viewport={"width": width, "height": height}, color_scheme=scheme)
    context.set_default_timeout(PATIENCE_MS)
    page, faults = context.new_page(), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(f"{error}\n{error.stack}"))
    page.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
    stays = (origin, "data:")
    context.on("request", lambda request: request.url.startswith(stays) or faults.append(f"request: {request.url}"))
    try:
        yield page
    finally:
        context.close()
        unexpected = [fault for fault in faults if not any(text in fault for text in allowed)]
        assert not unexpected, unexpected


@contextmanager
def logged_in_page(browser, server, **options):
    with watched_page(browser, f"{server.url}/", **options) as page:
        page.request.get(f"{server.url}/healthz", params={"token": server.token})
        yield page


def drawn_chart(page, title):
    """The first chart with this title. It is scrolled to, since only those in view are drawn."""
    chart = page.locator(".chart", has=page.get_by_label(f"Chart of {title}", exact=True)).first
    chart.scroll_into_view_if_needed()
    expect(chart).to_have_attribute("data-points", re.compile(r"\d"))
    return chart


def hover_until(page, element, across, down, wanted):
    """Points at a share of the width and some pixels down, until the tooltip has a text or a pattern. Returns it."""
    pattern, tooltip = re.escape(wanted) if isinstance(wanted, str) else wanted, page.locator("[role=tooltip]")

    def shown():
        element.wait_for()
        for nudge in (1, 0):
            element.hover(position={"x": element.bounding_box()["width"] * across - nudge, "y": down})
        return tooltip.is_visible() and re.search(pattern, text := tooltip.inner_text()) and text

    return wait_until(shown, what=f"a tooltip with {wanted}")


def drag(page, element, start, end):
    """Between two shares of the width."""
    box = element.bounding_box()
    page.mouse.move(box["x"] + box["width"] * start, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * end, box["y"] + box["height"] / 2, steps=3)
    page.mouse.up()
