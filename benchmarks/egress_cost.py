"""The share of a request's time that goes to keeping private text and secrets from the generator.

python benchmarks/egress_cost.py BUNDLE [--cursors 200] [--lines 400000] [--generate]

The repository is cut from installed packages, and its first package is ignored. Requests are llama.vim's: no path,
256 lines before the cursor and 64 after, with no snippets or with 16 of 64 lines. An editor sends the same snippets
again at each keystroke; the last row has them all new. Each request is sent with the check and with the check taken
out, in turn. The generator answers at once, unless --generate has the bundle's own write a line. Times are CPU time.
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
from real_code import PACKAGES, cut_repository, sample_positions
from serving_latency import ratio

from codefilter.api.serving import open_server
from codefilter.generators.interface import Completion
from codefilter.serving.egress_guard import ClearedRequest, EgressGuard
from codefilter.serving.requests import EditorRequest

SNIPPETS, SNIPPET_LINES, REPEATS = 16, 64, 3


async def answer_at_once(request: object) -> Completion:
    return Completion("x", 1, "stop", 0, 0)


async def pass_unchecked(guard: EgressGuard, request: EditorRequest, indexes: object) -> ClearedRequest:
    return ClearedRequest(**vars(request), withheld=0, match=SimpleNamespace(public_file=str))


def seconds(client: httpx.Client, body: dict, is_checked: bool, has_new_snippets: bool) -> float:
    with ExitStack() as stack:
        if not is_checked:
            stack.enter_context(patch.object(EgressGuard, "clear", pass_unchecked))
            stack.enter_context(patch("codefilter.prompts.renderer.clear", list))
        if has_new_snippets:
            stack.enter_context(patch("codefilter.serving.egress_guard.MAX_CACHED_CHARACTERS", -1))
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
    parser.add_argument("--generate", action="store_true")
    options, draws = parser.parse_args(), random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        cut_repository(root, options.lines)
        (root / ".gitignore").write_text(f"/{PACKAGES[0]}/\n")
        with open_server(root, options.bundle, port=0, judge="light", deadline_ms=60_000, poll_seconds=3600) as server:
            release = server.service.tracker.current
            if not options.generate:
                server.service.tracker.current = replace(release, backend=SimpleNamespace(complete=answer_at_once))
            files = list(release.indexes[root.name].snapshot.contents.files.values())
            thread = threading.Thread(target=server.run)
            thread.start()
            client = httpx.Client(
                base_url=server.url, transport=httpx.HTTPTransport(retries=5), trust_env=False, timeout=300
            )
            try:
                for count, are_new in ((0, False), (SNIPPETS, False), (SNIPPETS, True)):
                    rows = []
                    for position in sample_positions(files, options.cursors, 0):
                        body = dict(zip(("input_prefix", "input_suffix"), position.texts(), strict=True))
                        body["n_predict"] = 16
                        body["input_extra"] = [
                            {"filename": file.path, "text": "\n".join(file.text.split("\n")[-SNIPPET_LINES:])}
                            for file in draws.sample(files, count)
                        ]
                        times = [[seconds(client, body, arm, are_new) for arm in (True, False)] for _ in range(REPEATS)]
                        rows.append(np.min(times, axis=0))
                    checked, unchecked = np.array(rows).T
                    print(
                        f"{count} {'new ' if are_new else ''}snippets: {1000 * checked.mean():.2f} ms with the check, "
                        f"{1000 * unchecked.mean():.2f} ms without, a ratio of {ratio(checked, unchecked)}"
                    )
            finally:
                server.stop()
                thread.join()


if __name__ == "__main__":
    main()
