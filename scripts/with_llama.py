#!/usr/bin/env python3
"""Runs a command while llama.cpp serves SmolLM2 on loopback, with OPENAI_BASE_URL pointing at it.

The first run fetches what it lacks into your cache folder: the model from Hugging Face and, unless
llama-server is on PATH, llama.cpp from conda-forge.
"""

from __future__ import annotations

import argparse
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "skilldeck", "llama")
# Each size's commit, and the SHA-256 of its weights.
MODELS = {
    "135M": (
        "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
    ),
    "1.7B": (
        "31b70e2e869a7173562077fd711b654946d38674",
        "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8",
    ),
}
START_SECONDS = 180


def say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


def server_program() -> str:
    installed = CACHE / "env" / "bin" / "llama-server"
    if found := shutil.which("llama-server") or shutil.which(installed):
        return str(found)
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if not conda:
        sys.exit("llama-server is not on PATH. Install llama.cpp (brew install llama.cpp), or micromamba to fetch it.")
    say("Installing llama.cpp from conda-forge.")
    package = "llama.cpp=*=cpu*" if sys.platform == "linux" else "llama.cpp"
    subprocess.run([conda, "create", "-qy", "-p", CACHE / "env", "-c", "conda-forge", package], check=True)
    return str(installed)


def download(url: str, file: Path) -> str:
    """Returns the file's SHA-256."""
    digest = hashlib.sha256()
    with urllib.request.urlopen(url, timeout=300) as response, file.open("wb") as out:
        say(f"Downloading {file.name}, {int(response.headers.get('Content-Length', 0)) / 1e6:.0f} MB.")
        while block := response.read(1 << 20):
            digest.update(block)
            out.write(block)
            if sys.stderr.isatty():
                say(f"{out.tell() / 1e6:.0f} MB", end="\r")
    return digest.hexdigest()


def model_file(size: str) -> Path:
    file = CACHE / f"SmolLM2-{size}-Instruct.gguf"
    if file.exists():
        return file
    commit, expected = MODELS[size]
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    base = f"{hub}/HuggingFaceTB/SmolLM2-{size}-Instruct/resolve/{commit}"
    with tempfile.TemporaryDirectory(dir=CACHE) as temporary:
        folder = Path(temporary)
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        python = folder / "venv" / "bin" / "python"
        subprocess.run([python, "-m", "pip", "install", "-q", "gguf==0.19.0"], check=True)
        for name in ("config.json", "tokenizer.json"):
            download(f"{base}/{name}", folder / name)
        if download(f"{base}/model.safetensors", folder / "model.safetensors") != expected:
            sys.exit("The download does not match its checksum. Try again.")
        say("Converting it to GGUF.")
        subprocess.run([python, HERE / "smollm2_to_gguf.py", folder, folder / "out.gguf"], check=True)
        (folder / "out.gguf").rename(file)
    return file


def wait_until_healthy(server: subprocess.Popen[bytes], address: str, log: Path) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    give_up = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < give_up:
        try:
            direct.open(f"{address}/health", timeout=5).close()
        except OSError:
            time.sleep(0.2)
        else:
            return
    sys.exit(f"llama-server did not start; see {log}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=MODELS, default="1.7B")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    if not args.command:
        parser.error("give a command, such as: cargo run --release")
    CACHE.mkdir(parents=True, exist_ok=True)
    program, model = server_program(), model_file(args.size)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    # With SmolLM2's own template the server drops `tools` without a word.
    options = ["--jinja", "--chat-template-file", str(HERE / "smollm2_tools.jinja"), "-c", "4096", "--temp", "0"]
    log = CACHE / "server.log"
    with log.open("wb") as output:
        command = [program, "-m", str(model), "--host", "127.0.0.1", "--port", str(port), "-np", "1", *options]
        # In a session of its own, so that the Ctrl-C that cancels a turn does not stop it.
        server = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    try:
        for ending in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(ending, lambda *_: sys.exit(1))
        wait_until_healthy(server, f"http://127.0.0.1:{port}", log)
        signal.signal(signal.SIGINT, lambda *_: None)
        named = {"OPENAI_BASE_URL": f"http://127.0.0.1:{port}/v1", "OPENAI_MODEL": model.stem, "OPENAI_API_KEY": "none"}
        return subprocess.run(args.command, env={**os.environ, **named}, check=False).returncode
    finally:
        server.kill()
        server.wait()


if __name__ == "__main__":
    sys.exit(main())
