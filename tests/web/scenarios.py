"""`scenarios.py NAME` plays one of these against the project that tests/web/mod.rs has set up."""

import json
import os
import re
import sys
from pathlib import Path

from browser import URL, api, console, expect, fill, follow, in_dialog, press, region, visit

NASTY = "<img src=x onerror=alert(1)></script>"


def begin_skill(page, kind, name, description, parameter):
    follow(page, "Skills")
    follow(page, "New skill")
    page.get_by_role("link", name=re.compile(f"^{kind}")).click()
    fill(page, "Name", name)
    fill(page, "Description", description)
    press(page, "Add a parameter")
    fill(page.get_by_role("group", name="Parameter 1"), "Name", parameter)


def try_with(page, label, value, *texts):
    fill(page, label, value)
    press(page, "Run a test")
    for text in texts:
        expect(region(page, "Result")).to_contain_text(text)


def publish(page):
    press(page, "Publish")
    in_dialog(page, "Publish")
    expect(page.get_by_text("is a draft by")).to_have_count(0)


def life_of_a_skill():
    shop = os.environ["SHOP"]
    with console() as page:
        begin_skill(page, "HTTP", "order", "Use to look up an order.", "id")
        fill(page, "Address", shop + "/orders/{{ id }}")
        press(page, "Add a header")
        fill(page, "Name 1", "X-Shop")
        fill(page, "Value 1", "7")
        press(page, "Review and save")
        in_dialog(page, "Save as a draft", "orders/{{ id }}")
        try_with(page, "id", "ORD17", '"status": "late"', "9007199254740993")
        publish(page)

        begin_skill(page, "Workflow", "chase", "Use to chase a late order.", "which")
        first, second = (page.get_by_role("group", name=f"Step {number}") for number in (1, 2))
        fill(first, "Skill", "order")
        fill(first, "id", "{{ which }}")
        press(page, "Add a step")
        fill(second, "Skill", "log")
        fill(second, "line", "{{ step1.output.status }}")
        first.get_by_text("Name, condition").click()
        fill(first, "Name of the step", "found")
        expect(second.get_by_label("line", exact=True)).to_have_value("{{ found.output.status }}")
        expect(page.get_by_role("img", name="The flow: order → log")).to_be_visible()
        press(page, "Review and save")
        in_dialog(page, "Save as a draft")
        try_with(page, "which", "ORD17", "This is a mock", "late")
        press(page, "Run step found")
        expect(page.get_by_label("Output of found")).to_have_value(re.compile("late"))
        fill(page, "Output of found", '{"status": "lost"}')
        press(page, "Run step step2")
        expect(region(page, "Step through")).to_contain_text('"line": "lost"')
        publish(page)
        page.get_by_role("radio", name="Live").check()
        expect(region(page, "Step through")).not_to_contain_text("lost")
        press(page, "Run for real")
        in_dialog(page, "Cancel", "This is not a test")
        assert not Path("workspace/log").exists()
        press(page, "Run for real")
        in_dialog(page, "Run for real")
        expect(region(page, "Result")).not_to_contain_text(re.compile("Mock|Running|Queued"))
        assert Path("workspace/log").read_text() == "late\n"

        visit(page, "skills/order/edit")
        fill(page, "Address", shop + "/odrers/{{ id }}")
        press(page, "Review and save")
        in_dialog(page, "Save and publish")
        visit(page, "skills/chase/try")
        try_with(page, "which", "ORD17", "A step failed")
        follow(page, "Executions")
        page.get_by_label("Status").select_option("error")
        expect(page.get_by_role("row")).to_have_count(3)
        follow(page, "chase")
        expect(region(page, "Steps")).to_contain_text("found: order")
        expect(page.get_by_text("The cause is in order")).to_be_visible()
        failed = page.url
        follow(page, "Open that call")
        expect(page.get_by_role("alert")).to_contain_text("404 Not Found: no such page")
        follow(region(page, "Details"), "2")
        expect(page.locator("ins")).to_contain_text("odrers")
        press(page, "Roll back")
        in_dialog(page, "Roll back")
        page.goto(failed)
        press(page, "Run it again")
        expect(region(page, "Input and result")).to_contain_text('"line": "late"')

        follow(page, "Skills")
        press(page.get_by_role("group", name="order", exact=True), "Delete")
        follow(page.get_by_role("dialog"), "chase")
        press(page, "Delete")
        in_dialog(page, "Delete")
        page.get_by_label("Status").select_option("archived")
        press(page, "Restore")
        expect(page.get_by_role("heading", name="chase")).to_be_visible()


def editing_loses_nothing():
    before = api("GET", "skills/form")["parameters"]
    with console() as page:
        visit(page, "skills/form/edit")
        fill(page.get_by_role("group", name="Parameter 1"), "Description", "城市")
        page.get_by_role("group", name="Parameter 5").get_by_text("More").click()
        choices = page.get_by_role("group", name="Parameter 5").get_by_label("Choices")
        choices.fill(choices.input_value() + "，Rome")
        before["properties"]["town"]["enum"].append("Rome")
        page.get_by_role("radio", name="JSON Schema").check()
        before["properties"]["city"]["description"] = "城市"
        assert json.loads(page.get_by_label("Parameters as JSON").input_value()) == before
        page.get_by_role("radio", name="Table").check()

        page.once("dialog", lambda dialog: dialog.dismiss())
        follow(page, "Executions")
        expect(page).to_have_url(re.compile("form/edit$"))
        page.get_by_role("textbox", name="run.py").fill("def run(place): return place")
        press(page, "Check the signature")
        expect(page.get_by_text("run takes place, but SKILL.md does not declare it")).to_be_visible()
        page.get_by_role("textbox", name="run.py").fill("def run(**given): return given")

        theirs = api("GET", "skills/form")["parameters"]
        theirs["properties"]["note"]["maxLength"] = before["properties"]["note"]["maxLength"] = 99
        api("PATCH", "skills/form", {"owner": "platform", "parameters": theirs, "publish": True})
        press(page, "Review and save")
        in_dialog(page, "Combine the changes", "admin changed this skill", "owner: platform")
        press(page, "Review and save")
        in_dialog(page, "Save and publish")
        saved = api("GET", "skills/form")
        assert (saved["owner"], saved["parameters"]) == ("platform", before)
        assert "# A comment" in Path("skills/form/SKILL.md").read_text()

        visit(page, "skills/lines/edit")
        page.get_by_label("Value", exact=True).press("!")
        api("PATCH", "skills/lines", {"description": "Theirs."})
        fill(page, "Description", "Mine.")
        press(page, "Review and save")
        in_dialog(page, "Combine, keeping theirs", "You both changed: description")
        press(page, "Review and save")
        in_dialog(page, "Save and publish")
        assert api("GET", "skills/lines")["description"] == "Theirs."
        assert api("POST", "execute", {"skill_id": "lines"})["data"].replace("!", "", 1) == "one\ntwo"

        visit(page, "skills/orders/edit")
        fill(page, "Description", "Track a parcel. Rain forecast for the weekend, weekend rain.")
        press(page, "Review and save")
        in_dialog(page, "Keep editing", "Would break (1)", "rain forecast for the weekend")


def forms_follow_the_schema():
    with console(statuses=[422]) as page:
        visit(page, "skills/form/try")
        press(page, "two in 上海")
        expect(page.get_by_label("City")).to_have_value("上海")
        expect(page.locator("textarea")).to_have_accessible_name("note")
        fill(page, "count", "９９")
        press(page, "Run a test")
        expect(page.get_by_label("count")).to_have_accessible_description(re.compile("99 is greater than"))
        fill(page, "note", "it's $HOME\n`ok`")
        press(page, "Add to stops")
        try_with(page, "count", "3")
        fill(page, "stops 1", "北京")
        press(page, "Run a test")
        expect(region(page, "Result")).to_contain_text("北京")
        given = {"city": "上海", "count": 3, "note": "it's $HOME\n`ok`", "stops": ["北京"]}
        assert json.loads(os.popen(region(page, "From code").locator("pre").inner_text()).read())["data"] == given
        page.get_by_role("radio", name="Python").check()
        Path("call.py").write_text(region(page, "From code").locator("pre").inner_text())
        assert repr(given["note"]) in os.popen(f"{sys.executable} call.py").read()


def operating():
    with console() as page:
        page.get_by_role("switch", name="Enable add").click()
        expect(page.get_by_role("row", name="add ")).to_contain_text("Disabled")
        follow(page, "Keys")
        press(page, "New key")
        fill(page, "Name", "bot")
        press(page, "Make the key")
        token = page.get_by_role("dialog").locator("pre").inner_text()
        in_dialog(page, "Done")
        visit(page, "skills/wipe/access")
        page.get_by_role("switch", name="bot").click()
        expect(page.get_by_role("switch", name="bot")).to_be_checked()

        bot = page.context.browser.new_page(locale="en-US")
        bot.goto(URL)
        fill(bot, "Token", token)
        bot.keyboard.press("Enter")
        follow(bot.get_by_role("group", name="wipe"), "Run")
        expect(bot.get_by_role("link", name=re.compile("Keys|Dashboard|Edit"))).to_have_count(0)
        bot.get_by_role("radio", name="Live").check()
        press(bot, "Run for real")
        in_dialog(bot, "Run for real")
        expect(region(bot, "Result")).to_contain_text("Awaiting approval")
        visit(page, "approvals")
        press(page, "Approve")
        in_dialog(page, "Approve and run", "key:bot")
        expect(region(bot, "Result")).to_contain_text("wiped")

        follow(page, "Executions")
        expect(page.get_by_role("row")).to_have_count(2)
        api("POST", "execute", {"skill_id": "ping"})
        expect(page.get_by_role("button", name="Show 1 new")).to_be_visible()
        expect(page.get_by_role("row")).to_have_count(2)
        press(page, "Show 1 new")
        expect(page.get_by_role("row")).to_have_count(3)

        follow(page, "Schedules")
        press(page, "New schedule")
        page.get_by_label("Skill", exact=True).select_option("log")
        fill(page, "line", "daily")
        page.get_by_label("When").select_option("weekday")
        in_dialog(page, "Add the schedule")
        expect(page.get_by_role("table")).to_contain_text("0 9 * * MON-FRI")
        assert api("GET", "schedules")[0]["params"] == {"line": "daily"}

        api("PATCH", "skills/log", {"owner": "platform"})
        visit(page, "skills/log/versions")
        press(page, "Canary")
        in_dialog(page, "Start the canary")
        expect(page.get_by_text("10% of calls go to version 2.")).to_be_visible()


def selection():
    with console() as page:
        follow(page, "Playground")
        fill(page, "Message", "is it wet outside")
        page.keyboard.press("Enter")
        expect(page.get_by_role("article")).to_contain_text("Mock")
        press(page, "Why?")
        fill(page, "Why not this skill?", "weather")
        press(page, "Explain")
        expect(page.get_by_role("article")).to_contain_text("the model chose log")
        press(page, "Wrong skill")
        fill(page, "The right skill", "weather")
        in_dialog(page, "Teach the router")
        page.reload()
        expect(page.get_by_role("article")).to_contain_text(NASTY)
        follow(page, "Evals")
        press(page, "Run the evals")
        expect(region(page, "corrections")).to_contain_text("1 / 1")
        expect(region(page, "a").get_by_role("table", name="Confusion")).to_contain_text("weather")


def every_view():
    """With hostile text in it: accessible, and no wider than the screen, in both languages, themes and widths."""
    call = api("POST", "execute", {"skill_id": "nasty", "params": {"text": NASTY}, "agent": NASTY})["execution_id"]
    talk = api("POST", "chat", {"message": NASTY, "stream": False})["conversation"]
    api("POST", "evals")
    tabs = [f"skills/nasty/{tab}" for tab in ("", "try", "calls", "versions", "access", "edit")]
    views = ["skills", "skills?view=cards", *tabs, "skills/form/try", "new", "new/http", "new/workflow", "new/prompt"]
    views += ["executions", f"executions/{call}", "dashboard?skill=nasty", f"chat/{talk}", "evals", "evals/1"]
    views += ["approvals", "schedules", "keys", "audit"]
    axe = (Path(__file__).parents[2] / ".ci/node_modules/axe-core/axe.min.js").read_text()
    audit = "axe.run({runOnly: ['wcag2a', 'wcag2aa']}).then(r => r.violations.map(v => [v.id, v.nodes[0].html]))"
    phone = {"locale": "zh-CN", "color_scheme": "dark", "viewport": {"width": 375, "height": 700}}
    for settings, name in ({}, "Skills"), (phone, "技能"):
        with console(**settings) as page:
            expect(page.get_by_role("heading", level=1)).to_have_text(name)
            expect(page.get_by_role("main")).to_contain_text(NASTY)
            expect(page.get_by_role("main")).to_contain_text("broken/SKILL.md:")
            assert "token" not in page.url
            page.evaluate(axe)
            faults = []
            for view in views:
                visit(page, view)
                page.wait_for_timeout(300)
                expect(page.locator(".loading")).to_have_count(0)
                expect(page.get_by_role("heading", level=1)).to_be_visible()
                expect(page.locator("main img, main [role=alert]")).to_have_count(0)
                faults += [(view, fault) for fault in page.evaluate(audit)]
                faults += [(view, "too wide")] * page.evaluate("document.documentElement.scrollWidth > innerWidth")
            assert not faults, faults


globals()[sys.argv[1]]()
