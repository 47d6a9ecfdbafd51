"""Reads a page of a text file, or lists a folder."""

from __future__ import annotations

import codecs
import os
from pathlib import Path

PAGE_BYTES = 16_000
MAX_LISTED = 200


def names_in(folder: Path) -> list[str]:
    return sorted(entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in os.scandir(folder))


def run(path: str, offset: int = 0) -> dict[str, object]:
    target = Path(path)
    if target.is_dir():
        names = names_in(target)
        return {"path": path, "files": names[offset : offset + MAX_LISTED], **more(offset + MAX_LISTED, len(names))}
    if not target.is_file():
        beside = ", ".join(names_in(target.parent)[:20]) if target.parent.is_dir() else ""
        raise FileNotFoundError(f"there is no file {path}" + (f"; its folder has {beside}" if beside else ""))
    with target.open("rb") as file:
        file.seek(offset)
        page = file.read(PAGE_BYTES)
    try:
        # A page may end inside a character, which is then left for the next.
        text, used = codecs.utf_8_decode(page, "strict", len(page) < PAGE_BYTES)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text") from None
    return {"path": path, "text": text.removeprefix("\ufeff"), **more(offset + used, target.stat().st_size)}


def more(next_offset: int, end: int) -> dict[str, int]:
    return {"next_offset": next_offset} if next_offset < end else {}
