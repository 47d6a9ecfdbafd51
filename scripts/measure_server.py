"""Times the server's lists and statistics, and the web console, on a large made-up project.

python3 scripts/measure_server.py target/release/skilldeck --skills 200 --executions 5000000 [--console]

The records are written straight into the database, and the server rolls them up as it does any others.
"""

import argparse
import http.client
import json
import os
import shutil
import sqlite3
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

TOKEN = "only-for-measuring-0123456789"
DAYS = 30
REPEATS = 21
# Low-numbered skills are the busiest. One call in 50 fails, and one in 20 has used a model.
RECORDS = """
WITH RECURSIVE calls (n, ms, skill) AS (
    SELECT 0, :first, 0 UNION ALL
    SELECT n + 1, :first + n * :span / :count, abs(random()) % (1 + abs(random()) % :skills) FROM calls LIMIT :count)
INSERT INTO executions (id, skill, version, caller, agent, mode, status, mock, truncated, attempts, started_at,
                        duration_ms, model, usage, printed, input, output)
SELECT printf('%08x-%04x-7000-8000-%012x', ms >> 16, ms & 65535, n), 'skill_' || skill, 1, 'key:bot' || (n % 7),
       'agent' || (n % 7), 'live', iif(n % 50, 'success', 'error'), 0, 0, 1, ms * 1000,
       1 + abs(random()) % (1 + abs(random()) % 2000), iif(n % 20, NULL, 'model'),
       iif(n % 20, NULL, '{"input_tokens": 900, "output_tokens": 50}'), '',
       json_object('city', 'city' || abs(random()) % (1 + abs(random()) % 300)), '{"ok": true}'
FROM calls"""
SKILL = """---
description: Use when the user asks about topic {0} in a city, or wants that topic's figures for the past week.
category: team{1}/area{2}
tags: [tag{1}, tag{2}]
parameters: {{city: {{type: string, required: true}}}}
http: https://example.com/{0}/{{{{ city }}}}
---
"""
WATCH_FOR_ROWS = """window.drawn = new Promise((done) => new MutationObserver(
    () => document.querySelector("tbody a") && requestAnimationFrame(() => setTimeout(() => done(performance.now()))),
).observe(document, { childList: true, subtree: true }))"""
ROUTES = [
    *("stats", "stats?hours=720", "stats/series", "stats/series?hours=720", "stats/usage", "stats/usage?hours=720"),
    *("skills/skill_0/stats", "skills/skill_0/stats/values/city?hours=720", "skills"),
    *("executions", "executions?skill=skill_9&status=error", "executions?agent=agent3&skill=skill_150"),
]


def make_project(binary: str, skills: int, executions: int) -> None:
    Path("config.toml").write_text('[router]\nembedder = "none"\n')
    for number in range(skills):
        Path(f"skills/skill_{number}").mkdir(parents=True)
        Path(f"skills/skill_{number}/SKILL.md").write_text(SKILL.format(number, number % 20, number % 13))
    subprocess.run([binary, "list"], check=True, capture_output=True)
    span = DAYS * 86_400_000
    with sqlite3.connect(".skilldeck/skilldeck.db") as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -500000")
        first = int(time.time() * 1000) - span
        db.execute(RECORDS, {"first": first, "span": span, "count": executions, "skills": skills})
        db.execute("INSERT INTO uncounted SELECT id FROM executions")
    db.close()


def time_routes(url: str) -> None:
    def milliseconds(route: str) -> float:
        connection = http.client.HTTPConnection(url.removeprefix("http://"))
        start = time.perf_counter()
        connection.request("GET", f"/api/{route}", headers={"Authorization": f"Bearer {TOKEN}"})
        reply = connection.getresponse()
        body = reply.read()
        assert reply.status == 200, body
        return (time.perf_counter() - start) * 1000

    print(f"rolled up in {milliseconds('stats') / 1000:.0f} s")
    for route in ROUTES:
        times = [milliseconds(route) for _ in range(REPEATS)]
        print(f"{route:48} median {statistics.median(times):6.1f} ms, worst {max(times):6.1f} ms", flush=True)


def time_console(url: str) -> None:
    from playwright.sync_api import sync_playwright

    def milliseconds(view: str) -> float:
        """From a tab with an empty cache to its first drawn row."""
        page = browser.new_page()
        page.add_init_script(f"localStorage.setItem('token', '{TOKEN}'); {WATCH_FOR_ROWS}")
        page.goto(f"{url}/#/{view}", wait_until="commit")
        drawn = float(page.evaluate("drawn"))
        page.close()
        return drawn

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for view in ("skills", "skills?sort=health", "executions", "executions?status=error"):
            print(f"console {view:40} median {statistics.median(milliseconds(view) for _ in range(5)):6.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=os.path.abspath)
    parser.add_argument("--skills", type=int, default=200)
    parser.add_argument("--executions", type=int, default=5_000_000)
    parser.add_argument("--console", action="store_true", help="needs Playwright and Chromium")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        make_project(args.binary, args.skills, args.executions)
        command = [args.binary, "serve", "--json", "--listen", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env={**os.environ, "SKILLDECK_TOKEN": TOKEN}) as server:
            try:
                url = json.loads(server.stdout.readline() if server.stdout else "")["url"]
                time_routes(url)
                if args.console:
                    time_console(url)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
