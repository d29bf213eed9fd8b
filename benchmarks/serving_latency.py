"""Time to first token through the server: with the filter, with full retrieval and with none, as ratios in one run.

python benchmarks/serving_latency.py BUNDLE [--cursors 30 30] [--keystrokes 4] [--lines 400000] [--clock cpu]

The repository is cut from installed packages. Requests are an editor's: no path, 256 lines before the cursor and 64
after. Each asks for one token. The first at a cursor is cold; then a character is typed before each of the next.
"""

import argparse
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import httpx
import numpy as np
from real_code import Position, cut_repository, sample_positions

from codefilter.api.serving import Server, open_server
from codefilter.bundle.bundle import Bundle
from codefilter.serving.shadow import with_full_retrieval

IN_FILE_TOKENS = (192, 1024)
ARMS = ("none", "filter", "full")
CONTEXT_CURSORS, SAVES = 300, 5


def with_budget(bundle: Path, folder: Path, in_file_tokens: int) -> str:
    """The same judge with another in-file budget: fit for timing, though not labelled for it."""
    manifest = Bundle.open(shutil.copytree(bundle, folder)).manifest
    prompt = manifest.prompt.model_copy(update={"in_file_tokens": in_file_tokens})
    return str(Bundle.seal(folder, manifest.model_copy(update={"prompt": prompt})).folder)


class Bench:
    def __init__(self, server: Server, client: httpx.Client, clock: Callable[[], float]) -> None:
        self._service, self._client, self._clock = server.service, client, clock
        self._release = server.service.tracker.current

    def use(self, arm: str) -> None:
        self._service.filtering = arm != "none"
        self._service.tracker.current = with_full_retrieval(self._release) if arm == "full" else self._release
        self._release.backend.generator.forget()

    def ask(self, route: str, **body: object) -> tuple[float, dict]:
        started = self._clock()
        reply = self._client.post(route, json=body).raise_for_status().json()
        return self._clock() - started, reply

    def first_tokens(self, positions: list[Position], keystrokes: int) -> dict[str, np.ndarray]:
        """For each arm, a row a cursor: seconds cold, mean seconds warm, and the cold prompt's tokens."""
        rows: dict[str, list[list[float]]] = {arm: [] for arm in ARMS}
        for position in positions:
            for arm in ARMS:
                self.use(arm)
                texts = map(position.texts, range(keystrokes + 1))
                # A stop of its own keeps each request from being answered out of the last completion.
                cold, *warm = (
                    self.ask("/v1/completions", prompt=prefix, suffix=suffix, max_tokens=1, stop=f"<{typed}>")
                    for typed, (prefix, suffix) in enumerate(texts)
                )
                assert arm == "none" or cold[1]["filter"]["outcome"] != "fallback"
                rows[arm].append(
                    [cold[0], np.mean([seconds for seconds, _ in warm]), cold[1]["usage"]["prompt_tokens"]]
                )
        return {arm: np.array(rows[arm]) for arm in ARMS}

    def contexts(self, positions: list[Position], arm: str) -> tuple[list[float], list[int]]:
        self.use(arm)
        replies = [self.ask("/v1/context", prefix=p, suffix=s) for p, s in map(Position.texts, positions)]
        assert all(reply["outcome"] != "fallback" for _, reply in replies)
        return [seconds for seconds, _ in replies], [reply["tokens"] for _, reply in replies]

    def save_delay(self, file: Path, name: str) -> float:
        """On the wall clock, from saving a new line until it is offered."""
        self.use("full")
        started, line = time.perf_counter(), f"{name}_a = {name}_b({name}_c)"
        file.write_text(f"{file.read_text(encoding='utf-8')}\n{line}\n", encoding="utf-8")
        while line not in str(self.ask("/v1/context", prefix=f"{name}_a, {name}_b, {name}_c\n", path="new.py")[1]):
            time.sleep(0.1)
        return time.perf_counter() - started


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> str:
    """Of the means, with a 95% bootstrap interval over cursors."""
    draws = np.random.default_rng(0).integers(len(numerator), size=(2000, len(numerator)))
    low, high = np.percentile(numerator[draws].sum(1) / denominator[draws].sum(1), [2.5, 97.5])
    return f"{numerator.sum() / denominator.sum():.2f} ({low:.2f}-{high:.2f})"


def report(bench: Bench, positions: list[Position], timed: int, keystrokes: int) -> None:
    (seconds, kept), (_, full) = bench.contexts(positions, "filter"), bench.contexts(positions, "full")
    rows = bench.first_tokens(positions[:timed], keystrokes)
    print(f"\n| {timed} cursors | No retrieval | Filter | Full retrieval | Filter / full |\n|---|---|---|---|---|")
    for column, (title, scale) in enumerate((("Cold, ms", 1000), ("Typing, ms", 1000), ("Prompt tokens", 1))):
        means = " | ".join(f"{scale * rows[arm][:, column].mean():,.0f}" for arm in ARMS)
        print(f"| {title} | {means} | {ratio(rows['filter'][:, column], rows['full'][:, column])} |")
    median, slow = np.percentile(seconds, [50, 95])
    print(
        f"\n/v1/context at {len(positions)} cursors: median {1000 * median:.1f} ms, "
        f"95th percentile {1000 * slow:.1f} ms, "
        f"{slow / rows['full'][:, 0].mean():.3f} of full retrieval's cold time to first token. "
        f"It keeps {np.mean(kept):,.0f} of {np.mean(full):,.0f} cross-file tokens.",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bundle", type=Path, help="a bundle's folder, with a light judge")
    parser.add_argument("--cursors", nargs=2, type=int, default=[30, 30], metavar=("AT_192", "AT_1024"))
    parser.add_argument("--keystrokes", type=int, default=4)
    parser.add_argument("--lines", type=int, default=400_000)
    parser.add_argument(
        "--clock", choices=("wall", "cpu"), default="wall", help="cpu: for one thread on a busy machine"
    )
    options = parser.parse_args()
    clock = time.process_time if options.clock == "cpu" else time.perf_counter
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "repository")
        files = cut_repository(root, options.lines)
        positions = sample_positions(files, max(CONTEXT_CURSORS, *options.cursors), options.keystrokes)
        for tokens, timed in zip(IN_FILE_TOKENS, options.cursors, strict=True):
            model = with_budget(options.bundle, Path(scratch, str(tokens)), tokens)
            # A missed deadline would make the filter look fast.
            with open_server(root, model, port=0, judge="light", deadline_ms=60_000, timeout_seconds=600) as server:
                release = server.service.tracker.current
                retriever, precision = (
                    release.filter.bundle.manifest.retrieve.retriever,
                    release.request_builder.model.precision,
                )
                print(f"\n{tokens:,} in-file tokens; {len(files):,} files; {retriever}; {precision}")
                thread = threading.Thread(target=server.run)
                thread.start()
                transport = httpx.HTTPTransport(retries=5)
                try:
                    with httpx.Client(base_url=server.url, transport=transport, timeout=600, trust_env=False) as client:
                        bench = Bench(server, client, clock)
                        report(bench, positions, timed, options.keystrokes)
                        saved = sorted(root.rglob("*.py"))[:: len(files) // SAVES][:SAVES]
                        delays = [bench.save_delay(file, f"saved{tokens}x{at}") for at, file in enumerate(saved)]
                        print(f"A saved line is offered after {np.median(delays):.1f} s; at most {max(delays):.1f} s.")
                finally:
                    server.stop()
                    thread.join()


if __name__ == "__main__":
    main()
