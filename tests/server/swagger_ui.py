"""Creates, tries, publishes, calls, edits and rolls back a skill by clicking through Swagger UI."""

import json
import os
import shutil

from playwright.sync_api import sync_playwright

URL = os.environ["SKILLDECK_URL"]


def operate(page, operation, body=None, **parameters):
    """With no `body` the page's own example is sent."""
    block = page.locator(f"[id^=operations-][id$='-{operation}']")
    block.locator(".opblock-summary-control").click()
    for name, value in parameters.items():
        block.locator(f"tr[data-param-name='{name}'] input").fill(str(value))
    if body is not None:
        block.locator("textarea.body-param__text").fill(json.dumps(body))
    # The page takes in what was typed only after a pause.
    page.wait_for_timeout(500)
    with page.expect_response(lambda response: "/api/" in response.url) as answered:
        block.locator("button.execute").click()
    block.locator(".live-responses-table .response-col_status", has_text=str(answered.value.status)).wait_for()
    block.locator(".opblock-summary-control").click()
    assert answered.value.ok, answered.value.text()
    return answered.value.json()


with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    faults = []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("request", lambda request: request.url.startswith((URL, "data:")) or faults.append(request.url))
    page.goto(f"{URL}/docs#token={os.environ['SKILLDECK_TOKEN']}")
    call = {"skill_id": "greet", "params": {"name": "Mei"}}

    assert operate(page, "create_skill")["status"] == "draft"
    assert operate(page, "execute", {**call, "version": "draft", "mode": "test"})["data"] == "Hello, Mei!"
    assert operate(page, "publish", name="greet", number=1)["status"] == "active"
    assert operate(page, "execute", call)["version"] == 1
    edit = {"files": {"run.py": "def run(name): return f'Hi, {name}!'"}, "publish": True}
    assert operate(page, "edit_skill", edit, name="greet")["serving"] == 2
    assert operate(page, "execute", call)["data"] == "Hi, Mei!"
    assert operate(page, "rollback", name="greet")["serving"] == 1
    assert operate(page, "execute", call)["data"] == "Hello, Mei!"
    assert operate(page, "list_skills")["total"] == 2
    assert "token" not in page.url and not faults, faults
