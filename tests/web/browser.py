"""A person at the console, in Chromium. Any console error, alert or request to another host fails the scenario."""

import json
import os
import shutil
import urllib.request
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

URL = os.environ["SKILLDECK_URL"]
TOKEN = os.environ["SKILLDECK_TOKEN"]
expect.set_options(timeout=20_000)


def api(method, path, body=None):
    """As someone else would, meanwhile."""
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    request = urllib.request.Request(f"{URL}/api/{path}", body and json.dumps(body).encode(), headers, method=method)
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def follow(within, name):
    within.get_by_role("link", name=name, exact=True).first.click()


def fill(within, label, text):
    within.get_by_label(label, exact=True).first.fill(text)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def in_dialog(page, button, *texts):
    dialog = page.get_by_role("dialog")
    for text in texts:
        expect(dialog).to_contain_text(text)
    press(dialog, button)
    expect(dialog).to_have_count(0)


def visit(page, address):
    page.goto(f"{URL}/#/{address}")


@contextmanager
def console(token=TOKEN, statuses=(), **context):
    """Chromium logs every reply that is not 2xx. `statuses` are those that the scenario brings about on purpose."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(**{"locale": "en-US", **context}).new_page()
        page.set_default_timeout(20_000)
        faults = []
        expected = tuple(f"Failed to load resource: the server responded with a status of {it}" for it in statuses)
        page.on("console", lambda it: it.type != "error" or it.text.startswith(expected) or faults.append(it.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda it: it.type == "alert" and (faults.append(it.message), it.dismiss()))
        page.on("request", lambda request: request.url.startswith(f"{URL}/") or faults.append(request.url))
        page.goto(f"{URL}/#token={token}")
        try:
            yield page
        except Exception:
            print(page.url, page.locator("body").aria_snapshot(), faults, sep="\n")
            raise
        assert not faults, faults
