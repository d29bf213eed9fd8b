"""The share of a request's time that goes to keeping private text and secrets from the generator.

python benchmarks/egress_cost.py BUNDLE [--cursors 200] [--lines 400000]

The repository is cut from installed packages, and its first package is ignored. Requests are llama.vim's: no path,
256 lines before the cursor and 64 after, with or without 16 snippets of 64 lines. Each is sent with the check and
with the check taken out, in turn. The generator answers at once, so its time flatters nothing. Times are CPU time.
"""

import argparse
import random
import tempfile
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import httpx
import numpy as np
from serving_latency import PACKAGES, cut_repository, ratio, sample_places

from codefilter.api.serving import open_server
from codefilter.generators.interface import Completion

SNIPPETS, SNIPPET_LINES, REPEATS = 16, 64, 3


async def answer_at_once(request: object) -> Completion:
    return Completion("x", 1, "stop", 0, 0)


def seconds(client: httpx.Client, body: dict, is_checked: bool) -> float:
    with ExitStack() as stack:
        for module in () if is_checked else ("serving.clearing", "generators.prompts"):
            stack.enter_context(patch(f"codefilter.{module}.clear", lambda deltas, *_: list(deltas)))
        started = time.process_time()
        reply = client.post("/infill", json=body).raise_for_status()
        elapsed = time.process_time() - started
    assert reply.json()["filter"]["outcome"] != "fallback"
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bundle", help="a bundle's folder, with a light judge")
    parser.add_argument("--cursors", type=int, default=200)
    parser.add_argument("--lines", type=int, default=400_000)
    options, draws = parser.parse_args(), random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        cut_repository(root, options.lines)
        (root / ".gitignore").write_text(f"/{PACKAGES[0]}/\n")
        with open_server(root, options.bundle, port=0, judge="light", deadline_ms=60_000, poll_seconds=3600) as server:
            release = server.service.tracker.current
            server.service.tracker.current = replace(release, backend=SimpleNamespace(complete=answer_at_once))
            files = list(release.indexes[root.name].snapshot.contents.files.values())
            thread = threading.Thread(target=server.run)
            thread.start()
            client = httpx.Client(base_url=server.url, transport=httpx.HTTPTransport(retries=5), trust_env=False)
            try:
                for count in (0, SNIPPETS):
                    rows = []
                    for place in sample_places(files, options.cursors, 0):
                        body = dict(zip(("input_prefix", "input_suffix"), place.texts(), strict=True))
                        body["input_extra"] = [
                            {"filename": file.path, "text": "\n".join(file.text.split("\n")[-SNIPPET_LINES:])}
                            for file in draws.sample(files, count)
                        ]
                        times = [[seconds(client, body, arm) for arm in (True, False)] for _ in range(REPEATS)]
                        rows.append(np.min(times, axis=0))
                    checked, unchecked = np.array(rows).T
                    print(
                        f"{count} snippets, {options.cursors} cursors: {1000 * checked.mean():.2f} ms with the check, "
                        f"{1000 * unchecked.mean():.2f} ms without, a ratio of {ratio(checked, unchecked)}"
                    )
            finally:
                server.stop()
                thread.join()


if __name__ == "__main__":
    main()
