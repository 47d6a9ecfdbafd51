"""Reads the text of a PDF, some pages at a time."""

from __future__ import annotations

from pypdf import PdfReader
from pypdf.errors import PdfReadError

ENOUGH_CHARS = 16_000


def run(path: str, first_page: int = 1) -> dict[str, object]:
    with open(path, "rb") as file:
        try:
            reader = PdfReader(file)
        except PdfReadError as error:
            raise ValueError(f"{path} is not a PDF, or is damaged: {error}") from None
        # Many PDFs are encrypted with an empty password, only to restrict printing.
        if reader.is_encrypted and not reader.decrypt(""):
            raise ValueError(f"{path} needs a password")
        pages = len(reader.pages)
        if first_page > pages:
            raise ValueError(f"{path} has only {pages} pages")
        texts: list[str] = []
        while first_page + len(texts) <= pages and sum(map(len, texts)) < ENOUGH_CHARS:
            texts.append(reader.pages[first_page + len(texts) - 1].extract_text().strip())
    result: dict[str, object] = {"path": path, "pages": pages, "text": "\n\n".join(texts).strip()}
    if first_page + len(texts) <= pages:
        result["next_page"] = first_page + len(texts)
    if not result["text"]:
        result["note"] = "These pages hold no text. They may be scans."
    return result
