"""The real command under load, through a swap, a rollback, an outage and edits.

SOAK_REQUESTS sets its length. The heap settles over the first 15,000 requests, so finding a small leak takes 30,000.
"""

import http.client
import itertools
import json
import os
import re
import signal
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
from serving.rig import Client, answers, eventually, make_champion
from support.toy_code import toy_repository, write_repository
from support.workspaces import command

from codefilter import api

REQUESTS, CLIENTS = int(os.environ.get("SOAK_REQUESTS", 2000)), 32
MAX_GROWTH_BYTES = 5_000_000


def spelled(number):
    """Digit by digit: a new word in each request would fill the tokenizer's cache, which looks like a leak."""
    return ".".join(str(number))


def ask(connection, number, above):
    """The status, the version, the outcome and the text of a completion, in one of four ways."""
    prefix, is_infill, is_stream = f"{above}\n    mark_ {spelled(number)}", number % 2, number % 4 > 1
    route, body = ("/infill", {"input_prefix": prefix}) if is_infill else ("/v1/completions", {"prompt": prefix})
    connection.request("POST", route, json.dumps({**body, "stream": is_stream}))
    reply = connection.getresponse()
    parts = [json.loads(found) for found in re.findall(r"^(?:data: )?(\{.*)", reply.read().decode(), re.MULTILINE)]
    if "error" in parts[0]:
        return reply.status, reply.headers["X-CodeFilter-Version"], None, None
    text = "".join(part["content"] if is_infill else part["choices"][0]["text"] for part in parts)
    return reply.status, parts[-1]["model_version"], parts[-1]["filter"]["reason"] or "filtered", text


@pytest.mark.slow
def test_many_clients_through_a_swap_an_outage_and_edits(registered, upstream, tmp_path):
    files, log = toy_repository(0), tmp_path / "log"
    repo, lines = write_repository(tmp_path / "toy", files), files["m0.py"].split("\n")
    upstream.answer = lambda prompt: ["=", prompt.rpartition("mark_ ")[2], ";"]
    serve = command("serve", "--repo", repo, "--upstream", upstream.url, "--port", 0, "--shadow", "full")
    numbers, results, stopped = itertools.count(), [], threading.Event()

    def keep_asking(port):
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            while (number := next(numbers)) < REQUESTS and not stopped.is_set():
                *result, text = ask(connection, number, "\n".join(lines[: 3 + number % 20]))
                assert text in (None, f"={spelled(number)};")
                results.append(tuple(result))

    def keep_editing():
        edit = 0
        while not stopped.wait(0.3):
            edit += 1
            write_repository(repo, {f"m{1 + edit % 7}.py": files["m1.py"] + f"saved_{edit} = 1\n"})
        return edit

    with log.open("w") as output, subprocess.Popen(serve, stdout=output, stderr=output) as server:
        try:
            eventually(lambda: "Listening" in log.read_text() or server.poll() is not None, 300)
            url, port = re.search(r"(http://127.0.0.1:(\d+))$", log.read_text()).groups()
            with Client(url) as client, ThreadPoolExecutor(CLIENTS + 1) as threads:
                eventually(lambda: answers(client))
                editing = threads.submit(keep_editing)
                asking = [threads.submit(keep_asking, port) for _ in range(CLIENTS)]

                def memory_at(share):
                    eventually(lambda: len(results) >= share * REQUESTS or any(future.done() for future in asking), 600)
                    sizes = psutil.Process(server.pid).memory_info()
                    return sizes.rss - getattr(sizes, "shared", 0)  # The system drops libraries' pages as it likes.

                try:
                    memory_at(0.1)
                    make_champion(registered, 2)
                    eventually(lambda: results[-1][1] == "2")
                    memory_at(0.3)
                    upstream.is_down = True
                    eventually(lambda: results[-1][0] == 502)
                    upstream.is_down = False
                    api.rollback()
                    # Loading a version costs memory once, so growth is counted from the last swap.
                    memory = [memory_at(share) for share in (0.5, 0.7, 0.9)]
                    for future in asking:
                        future.result()
                    memory.append(memory_at(1))
                finally:
                    stopped.set()
                last_edit = f"saved_{editing.result()}"
                eventually(lambda: last_edit in str(client.context(prefix=last_edit, suffix="")["chunks"]))
        finally:
            server.send_signal(signal.SIGINT)

    print(Counter(results), [round(size / 1e6, 1) for size in memory], last_edit)
    assert len(results) == REQUESTS
    assert {result[0] for result in results} == {200, 502}
    assert {result[2] for result in results} <= {"filtered", "deadline", "overloaded", None}
    assert {(200, "1", "filtered"), (200, "2", "filtered")} <= set(results)
    assert memory[-1] - memory[0] < MAX_GROWTH_BYTES
    assert server.returncode == 0
    assert not re.search(r"Traceback|mark_|\.py|failed", log.read_text())
