"""Appends a dated note to a text file."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path


def run(text: str, file: str = "notes.md") -> dict[str, str]:
    target = Path(file)
    if target.suffix.lower() not in (".md", ".txt"):
        raise ValueError(f"a note goes in a .md or .txt file, not in {file}")
    target.parent.mkdir(parents=True, exist_ok=True)
    entry = f"- {datetime.now().astimezone():%Y-%m-%d %H:%M} " + text.strip().replace("\n", "\n  ") + "\n"
    with target.open("ab+") as notes:
        notes.seek(max(notes.tell() - 1, 0))
        gap = "" if notes.read() in (b"", b"\n") else "\n"
        notes.write((gap + entry).encode())
    return {"saved_to": file, "note": text.strip()}
