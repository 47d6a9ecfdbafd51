#!/usr/bin/env python3
"""Measures what `skilldeck eval` alone does not: mixed catalogues, and a route among 5,000 skills.

Usage: measure_router.py FOLDER_OF_SUITES
"""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

SKILLS = 5000
REQUESTS = 300


def read_lines(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]


def top1(project: Path, skills: list[dict[str, Any]], cases: list[dict[str, Any]]) -> float:
    for name, items in (("skills", skills), ("cases", cases)):
        (project / f"{name}.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
    report = subprocess.check_output(["skilldeck", "eval", "--json", "cases.jsonl"], cwd=project)
    return 100 * float(json.loads(report)["suites"][0]["top1"]["value"])


def measure_mixed(project: Path, suite: Path) -> None:
    """Scores the skills that have no examples, when every other skill has its own and when none has."""
    skills = read_lines(suite / "skills.jsonl")
    bare = {skill["name"] for skill in skills[::2]}
    cases = [case for case in read_lines(suite / "cases.jsonl") if bare.intersection(case["expect"])]
    mixed = top1(project, [{**skill, "examples": []} if skill["name"] in bare else skill for skill in skills], cases)
    none = top1(project, [{**skill, "examples": []} for skill in skills], cases)
    print(f"{suite.name}: top-1 of the half with no examples is {mixed:.1f}, and {none:.1f} when no skill has any")


def measure_latency(project: Path, suites: Path) -> None:
    skills = read_lines(suites / "bfcl-pool" / "skills.jsonl")
    filler = read_lines(suites / "clinc" / "confirmed.jsonl")[: SKILLS - len(skills)]
    skills += [{"name": f"filler_{number}", "description": item["prompt"]} for number, item in enumerate(filler)]
    for number, skill in enumerate(skills):
        folder = project / "skills" / str(number)
        folder.mkdir(parents=True)
        (folder / "SKILL.md").write_text(f"---\n{json.dumps(skill, ensure_ascii=False)}\n---\n", encoding="utf-8")
        (folder / "run.py").write_text("def run(**params): pass\n")
    requests = [" ".join(case["prompt"].split()) for case in read_lines(suites / "toole" / "cases.jsonl")[:REQUESTS]]
    command = ["skilldeck", "route", "--json"]
    times = []
    with subprocess.Popen(command, cwd=project, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as route:
        assert route.stdin and route.stdout
        for request in ["warm up", *requests]:
            start = time.perf_counter()
            print(request, file=route.stdin, flush=True)
            assert json.loads(route.stdout.readline())["embedder"] != "lexical"
            times.append((time.perf_counter() - start) * 1000)
    median, p95 = statistics.median(times[1:]), statistics.quantiles(times[1:], n=20)[-1]
    print(f"{SKILLS} skills: a route takes {median:.1f} ms at the median and {p95:.1f} ms at p95")


def main(suites: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        (project / "config.toml").touch()
        for name in ("toole-examples", "clinc"):
            measure_mixed(project, suites / name)
        measure_latency(project, suites)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
