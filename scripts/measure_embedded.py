#!/usr/bin/env python3
"""Measures the embedded model on the starter skills, with requests that were never used for tuning.

Usage: measure_embedded.py accuracy
       measure_embedded.py arguments BFCL_ARGS_FOLDER
       measure_embedded.py speed
`speed` also times the model that OPENAI_BASE_URL and OPENAI_MODEL name, with every tool in its prompt.
"""

from __future__ import annotations

import json
import os
import random
import resource
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

DATA = Path(__file__).resolve().parent.parent / "benches" / "embedded"
WITHOUT_SERVER = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")}
TIMED_TURNS = 16


def skilldeck(project: Path, *words: str, lines: str = "", served: bool = False) -> list[Any]:
    environment = os.environ if served else WITHOUT_SERVER
    command = ["skilldeck", "--json", *words]
    run = subprocess.run(command, cwd=project, env=environment, input=lines, text=True, capture_output=True)
    return [json.loads(line) for line in run.stdout.splitlines()] or sys.exit(run.stderr)


def set_up(project: Path) -> None:
    skilldeck(project, "init")
    skilldeck(project, "pull")
    shutil.copytree(DATA / "workspace", project / "workspace", dirs_exist_ok=True)
    sqlite3.connect(project / "workspace/shop.db").executescript((project / "workspace/shop.sql").read_text())
    with (project / "config.toml").open("a") as config:
        config.write("\n[eval]\nconcurrency = 1\n")


def score(project: Path, suite: Path, *mode: str) -> None:
    outcomes = skilldeck(project, "eval", str(suite), *mode)[0]["suites"][0]["outcomes"]
    for outcome in outcomes:
        if not outcome["passed"]:
            print(f"  {outcome['prompt'][:80]!r}: {(outcome.get('miss') or outcome['error'])[:160]}")
    for needs_skill, title in ((True, "right skill and arguments"), (False, "no call where none is needed")):
        if passed := [outcome["passed"] for outcome in outcomes if bool(outcome["expect"]) == needs_skill]:
            print(f"{suite.name}: {title}: {sum(passed)} of {len(passed)}")


def arguments(project: Path, suite: Path) -> None:
    """Each case offers only its own skill, so that nothing but the arguments is scored."""
    cases = [json.loads(line) for line in (suite / "cases.jsonl").read_text(encoding="utf-8").splitlines()]
    single = random.Random(2).sample([case for case in cases if "arguments" in case], 100)
    sample = project / "bfcl-args"
    sample.mkdir()
    shutil.copyfile(suite / "skills.jsonl", sample / "skills.jsonl")
    (sample / "cases.jsonl").write_text("".join(json.dumps({**c, "candidates": c["expect"]}) + "\n" for c in single))
    score(project, sample, "--model")


def speed(project: Path) -> None:
    outcomes = skilldeck(project, "eval", str(DATA / "english.yaml"))[0]["suites"][0]["outcomes"]
    prompts = [outcome["prompt"] for outcome in outcomes if outcome["expect"]]
    timed = random.Random(0).sample(prompts, TIMED_TURNS)
    # Others warm each model up: one for each skill, and for the server one to read its tools.
    warm_ups = list(
        {o["expect"][0]: o["prompt"] for o in outcomes if o["expect"] and o["prompt"] not in timed}.values()
    )
    turns = {}
    for served, first in ((False, warm_ups), (True, warm_ups[:1])):
        lines = "".join(f"{prompt}\n/clear\n" for prompt in first + timed)
        turns[served] = skilldeck(project, "--yes", lines=lines, served=served)[len(first) :]
        if not served:
            print(f"peak resident memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6:.2f} GB")
    # A turn that calls nothing is quick, and is no skill turn.
    pairs = [pair for pair in zip(turns[False], turns[True]) if all(turn["calls"] for turn in pair)]
    own, peer = ([turn["duration_ms"] / 1000 for turn in side] for side in zip(*pairs))
    print(f"{len(pairs)} of {TIMED_TURNS} turns called a skill on both sides")
    for name, seconds in (("embedded", own), ("server", peer)):
        print(f"{name}: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s")
    print(f"median ratio: {statistics.median(b / a for a, b in zip(own, peer)):.1f}")


def main(task: str, suite: str = "") -> None:
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        set_up(project)
        if task == "accuracy":
            for name in ("english.yaml", "chinese.yaml"):
                score(project, DATA / name, "--execute")
        elif task == "arguments":
            arguments(project, Path(suite))
        else:
            speed(project)


if __name__ == "__main__":
    main(*sys.argv[1:])
