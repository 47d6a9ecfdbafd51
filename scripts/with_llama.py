#!/usr/bin/env python3
"""Runs a command while llama.cpp serves a SmolLM2 file on loopback, with OPENAI_BASE_URL pointing at it.

`skilldeck pull` prints the file. Unless llama-server is on PATH, the first run installs it from conda-forge.
"""

from __future__ import annotations

import argparse
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "skilldeck", "llama")
START_SECONDS = 180


def server_program() -> str:
    installed = CACHE / "env" / "bin" / "llama-server"
    if found := shutil.which("llama-server") or shutil.which(installed):
        return str(found)
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if not conda:
        sys.exit("llama-server is not on PATH. Install llama.cpp (brew install llama.cpp), or micromamba to fetch it.")
    print("Installing llama.cpp from conda-forge.", file=sys.stderr)
    package = "llama.cpp=*=cpu*" if sys.platform == "linux" else "llama.cpp"
    subprocess.run([conda, "create", "-qy", "-p", CACHE / "env", "-c", "conda-forge", package], check=True)
    return str(installed)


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
    parser.add_argument("model", type=Path)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    if not args.command:
        parser.error("give a command, such as: cargo run --release")
    CACHE.mkdir(parents=True, exist_ok=True)
    program, model = server_program(), args.model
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
