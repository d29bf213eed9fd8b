"""This checkout beside release 0.1.0, as whole processes, on real code. It needs the checkout's git history.

python benchmarks/against_release.py SCRATCH [--lines 400000 2500000] [--parts select serve typing commands]

The release trains a light filter, with a tiny random generator, and both sides load that bundle.
The starter is timed too: it also searches the edited file. The repositories are cut from installed packages.
SCRATCH keeps all this for the next time.
"""

import argparse
import asyncio
import json
import os
import random
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import psutil
from real_code import Position, cut_repository, sample_positions

from codefilter.params.schema import GeneratorParams

CHECKOUT = Path(__file__).parents[1]
RELEASE = "9d6adb136e2ae9ae88c94b106dc86125fcb09662"
SOURCES = ("attrs==24.2.0", "click==8.1.7", "flask==3.0.3", "h2==4.1.0", "httpx==0.27.2")
SETTINGS = (
    *("train.judges=[light]", "filter.thresholds.more=0", "train.proxy_tasks=600"),
    *("sample.tasks={train: 10, validation: 10, test: 10}", "evaluate.max_new_tokens=4", "label.floor=0"),
    "quality={pos: {min: 0, max: 1}, neg: {min: 0, max: 1}, neu: {min: 0, max: 1}, min_class_examples: 0}",
    *("quality.min_answer_positive=0", "quality.max_repository_share=1"),
)
REQUESTS, TYPISTS, TYPING_SECONDS, JOINING_SECONDS = 100, 32, 20, 3
KEYS_A_SECOND = 40 * 5 / 60  # Forty words a minute, with a request at every key.


@dataclass(frozen=True)
class Side:
    name: str
    source: Path
    scratch: Path
    model: str

    def start(self, *arguments: object, cwd: Path | None = None) -> subprocess.Popen:
        settings = {"PYTHONPATH": str(self.source), "CODEFILTER_HOME": str(self.scratch / "home")}
        ours = {name: value for name, value in os.environ.items() if not name.startswith(("MLFLOW_", "PREFECT_"))}
        with (self.scratch / "last.log").open("wb") as log:
            command = [sys.executable, "-m", "codefilter", *map(str, arguments)]
            return subprocess.Popen(command, cwd=cwd or self.scratch, env=ours | settings, stdout=log, stderr=log)

    def seconds(self, *arguments: object, cwd: Path | None = None) -> float:
        started = time.perf_counter()
        if self.start(*arguments, cwd=cwd).wait():
            raise SystemExit((self.scratch / "last.log").read_text())
        return time.perf_counter() - started

    def forget_indexes(self) -> None:
        shutil.rmtree(self.scratch / "home", ignore_errors=True)


def prepare(scratch: Path, retriever: str = "aligned") -> list[Side]:
    bundle = str(scratch / "release-workspace/models/filter")
    release = Side("release", scratch / "release/src", scratch, bundle)
    if not Path(bundle).exists():
        from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

        (scratch / "release").mkdir(parents=True, exist_ok=True)
        archive = subprocess.run(["git", "archive", RELEASE], cwd=CHECKOUT, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", scratch / "release"], input=archive, check=True)
        shape = {"hidden_size": 18, "intermediate_size": 32, "num_hidden_layers": 1, "head_dim": 2}
        config = AutoConfig.from_pretrained(GeneratorParams().model, **shape)
        AutoModelForCausalLM.from_config(config).save_pretrained(scratch / "smollm-tiny")
        AutoTokenizer.from_pretrained(GeneratorParams().model).save_pretrained(scratch / "smollm-tiny")
        shutil.rmtree(scratch / "release-workspace", ignore_errors=True)
        release.seconds("init", "release-workspace", *(f"--source={source}" for source in SOURCES))
        chosen = f"retrieve.retriever={retriever}", f"generator.model={scratch / 'smollm-tiny'}"
        settings = (f"--set={setting}" for setting in (*SETTINGS, *chosen))
        release.seconds("run", *settings, cwd=scratch / "release-workspace")
    for source in (release.source, CHECKOUT / "src"):  # An installed package has its compiled files.
        subprocess.run([sys.executable, "-m", "compileall", "-q", source], check=True)
    today = CHECKOUT / "src"
    return [release, Side("today", today, scratch, bundle), Side("starter", today, scratch, "starter")]


class Upstream(BaseHTTPRequestHandler):
    """It only lets a server start. No completion is asked for."""

    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": [{"id": "smollm", "owned_by": "llamacpp"}]}).encode())

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_error(404)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving(side: Side, root: Path, upstream: str) -> Iterator[tuple[httpx.Client, psutil.Process, dict[str, float]]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    started, seconds = time.perf_counter(), {}
    arguments = ("--repo", root, "--model", side.model, "--upstream", upstream, "--port", port)
    with side.start("serve", *arguments) as server, httpx.Client(base_url=f"http://127.0.0.1:{port}") as client:
        try:
            while "ready" not in seconds:
                if server.poll() is not None:
                    raise SystemExit((side.scratch / "last.log").read_text())
                time.sleep(0.05)
                with suppress(httpx.TransportError):
                    is_indexing = client.get("/v1/status").json().get("indexing")
                    seconds.setdefault("answering", time.perf_counter() - started)
                    if not is_indexing:
                        seconds["ready"] = time.perf_counter() - started
            yield client, psutil.Process(server.pid), seconds
        finally:
            server.kill()


def body_at(position: Position, typed: int = 0) -> dict[str, str]:
    return dict(zip(("prefix", "suffix"), position.texts(typed), strict=True))


def time_select(side: Side, root: Path) -> dict[str, float]:
    file = next(path for path in sorted(root.rglob("*.py")) if path.read_text().count("\n") > 200)
    arguments = "select", "--model", side.model, "--repo", root, "--file", file, "--line", 150
    side.forget_indexes()
    figures = {"select, first time, s": side.seconds(*arguments)}
    if side.name == "release":  # It keeps nothing, so every run is its first.
        return figures | dict.fromkeys(("select again, s", "select after an edit, s"), *figures.values())
    figures["select again, s"] = side.seconds(*arguments)
    file.write_text((saved := file.read_text()) + "edited = True\n")
    figures["select after an edit, s"] = side.seconds(*arguments)
    file.write_text(saved)
    return figures


def time_serve(side: Side, root: Path, upstream: str, positions: list[Position]) -> dict[str, float]:
    side.forget_indexes()
    with serving(side, root, upstream) as (client, process, seconds):
        figures = {"serve, to a first answer, s": seconds["answering"], "serve, to ready, s": seconds["ready"]}
        before = sum(process.cpu_times()[:2])
        replies = [client.post("/v1/context", json=body_at(position)).json() for position in positions[:REQUESTS]]
        figures["/v1/context, CPU ms"] = 1000 * (sum(process.cpu_times()[:2]) - before) / REQUESTS
        figures["  of them fell back"] = sum(reply["outcome"] == "fallback" for reply in replies)
        peak = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        figures |= {"serve, peak MB": int(peak) / 1000, "serve, MB at the end": process.memory_info().rss / 1e6}
    if side.name != "release":
        with serving(side, root, upstream) as (_, _, seconds):
            pass
    return figures | {"serve, restart to ready, s": seconds["ready"]}


def time_typing(side: Side, root: Path, upstream: str, positions: list[Position]) -> dict[str, float]:
    """Each typist finishes a line and moves to another. Requests go out on time, answered or not."""
    outcomes: Counter[str] = Counter()

    async def ask(port: int, body: bytes) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        head = f"POST /v1/context HTTP/1.0\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n\r\n"
        writer.write(head.encode() + body)
        reply = json.loads((await reader.read()).partition(b"\r\n\r\n")[2])
        outcomes["reused" if reply.get("reused") else reply.get("outcome", "fallback")] += 1
        writer.close()

    async def type_lines(port: int, lines: list[Position], requests: asyncio.TaskGroup) -> None:
        rng, end = random.Random(lines[0].row), time.monotonic() + TYPING_SECONDS
        await asyncio.sleep(rng.uniform(0, JOINING_SECONDS))
        for position in lines:
            for typed in range(len(position.lines[position.row]) - position.column):
                await asyncio.sleep(rng.uniform(0.3, 1.7) / KEYS_A_SECOND)
                if time.monotonic() > end:
                    return
                requests.create_task(ask(port, json.dumps(body_at(position, typed)).encode()))

    async def type_all(port: int) -> None:
        async with asyncio.TaskGroup() as group:
            for typist in range(TYPISTS):
                group.create_task(type_lines(port, positions[typist::TYPISTS], group))

    with serving(side, root, upstream) as (client, _, _):
        asyncio.run(type_all(client.base_url.port))
    return {
        f"{TYPISTS} typists, requests": outcomes.total(),
        "  % that fell back": 100 * outcomes["fallback"] / outcomes.total(),
        "  % that reused the line's last selection": 100 * outcomes["reused"] / outcomes.total(),
    }


def time_commands(side: Side) -> dict[str, float]:
    workspace = side.scratch / f"{side.name}-workspace"
    if not workspace.exists():
        shutil.copytree(side.scratch / "release-workspace", workspace, symlinks=True)
    if side.name != "release":
        side.seconds("run", cwd=workspace)  # It upgrades the copy.
    figures = {
        f"{name}, s": min(side.seconds(name, cwd=workspace) for _ in "ab") for name in ("models", "trace", "card")
    }
    return figures | {"run with nothing to redo, s": side.seconds("run", cwd=workspace)}


def show(title: str, columns: dict[str, dict[str, float]]) -> None:
    print(f"\n| {title} | {' | '.join(columns)} |")
    for row, released in columns["release"].items():
        is_cost = row.endswith((", s", "ms", "MB", "end"))
        cells = (
            f"{figures[row]:,.1f}" + (f" ({released / figures[row]:.1f}x)" if is_cost and name != "release" else "")
            for name, figures in columns.items()
        )
        print(f"| {row} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--lines", nargs="+", type=int, default=[400_000, 2_500_000])
    parser.add_argument("--parts", nargs="+", default=["select", "serve", "typing", "commands"])
    parser.add_argument("--retriever", default="aligned", help="another one needs another SCRATCH")
    options = parser.parse_args()
    sides = prepare(options.scratch.resolve(), options.retriever)
    upstream = ThreadingHTTPServer(("127.0.0.1", 0), Upstream)
    threading.Thread(target=upstream.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{upstream.server_port}"
    for lines in options.lines if set(options.parts) - {"commands"} else ():
        root = options.scratch.resolve() / f"code-{lines}"
        files = cut_repository(root, lines)
        positions, columns = sample_positions(files, 10 * TYPISTS, 1), {side.name: {} for side in sides}
        for side in sides:
            if "select" in options.parts:
                columns[side.name] |= time_select(side, root)
            if "serve" in options.parts:
                columns[side.name] |= time_serve(side, root, url, positions)
            if "typing" in options.parts and lines == options.lines[0]:
                columns[side.name] |= time_typing(side, root, url, positions)
        show(f"{lines:,} lines", columns)
    if "commands" in options.parts:
        show("In a workspace", {side.name: time_commands(side) for side in sides[:2]})


if __name__ == "__main__":
    main()
