def run(text: str) -> dict[str, str]:
    return {"text": text}
