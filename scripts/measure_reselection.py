#!/usr/bin/env python3
"""Scores a sample of a JSONL suite with re-selection off and then on, and counts the turns that change.

Usage: measure_reselection.py SUITE_FOLDER WORK_FOLDER
The model is the one that OPENAI_BASE_URL and OPENAI_MODEL name. Its replies are cached in WORK_FOLDER, so
both runs share their first replies and a second measurement is free.
"""

from __future__ import annotations

import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

CASES = 120
# A small model on a CPU reads some forty tokens a second, so the longest cases are left out.
MAX_CHARACTERS = 2400


def read_lines(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]


def write_sample(suite: Path, sample: Path) -> None:
    sizes = {skill["name"]: len(json.dumps(skill)) for skill in read_lines(suite / "skills.jsonl")}
    cases = read_lines(suite / "cases.jsonl")

    def within(characters: int) -> list[dict[str, Any]]:
        return [
            case
            for case in cases
            if len(case["prompt"]) + sum(map(sizes.__getitem__, case["candidates"])) <= characters
        ]

    # The rules of re-selection were written with these cases in view, so they are never scored.
    studied = random.Random(0).sample(within(1600), 100)
    unseen = [case for case in within(MAX_CHARACTERS) if case not in studied]
    sample.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(suite / "skills.jsonl", sample / "skills.jsonl")
    (sample / "cases.jsonl").write_text(
        "".join(json.dumps(case) + "\n" for case in random.Random(1).sample(unseen, CASES))
    )


def score(work: Path, reselections: int) -> list[dict[str, Any]]:
    model = f'base_url = "{os.environ["OPENAI_BASE_URL"]}"\nname = "{os.environ["OPENAI_MODEL"]}"'
    settings = f"[model]\n{model}\ntemperature = 0\nmax_tokens = 250\ntimeout = 1800\n[eval]\nconcurrency = 1\n"
    (work / "config.toml").write_text(f"{settings}[agent]\nmax_reselections = {reselections}\n")
    run = subprocess.run(
        ["skilldeck", "eval", "--json", "--model", "default", "sample"], cwd=work, stdout=subprocess.PIPE, check=False
    )
    (work / f"report-{reselections}.json").write_bytes(run.stdout)
    outcomes: list[dict[str, Any]] = json.loads(run.stdout)["suites"][0]["outcomes"]
    return outcomes


def main(suite: Path, work: Path) -> None:
    write_sample(suite, work / "sample")
    with_reselection = score(work, 2)  # First, so that a re-ask finds its prompt in the server's cache.
    pairs = list(zip(score(work, 0), with_reselection))
    right_at_first = [on for off, on in pairs if off["passed"]]
    print(f"cases: {len(pairs)}, of which the model's reply failed in {sum('error' in on for _, on in pairs)}")
    print(f"right with re-selection off: {len(right_at_first)}; on: {sum(on['passed'] for _, on in pairs)}")
    print(f"fixed: {sum(on['passed'] and not off['passed'] for off, on in pairs)}")
    print(f"broken: {sum(not on['passed'] for on in right_at_first)}")
    doubts = [on["reselections"][0]["doubt"] for on in right_at_first if "reselections" in on]
    print(f"right with it off and asked again: {len(doubts)}, {doubts.count('invalid_call')} after an invalid call")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
