"""What runs at a keystroke loads none of the heavy libraries."""

import subprocess
import sys

from support.model_server import model_server

SCRIPT = """
import sys, threading, httpx

from codefilter import Cursor, Filter
from codefilter.api.serving import open_server

bundle, repo, file, upstream = sys.argv[1:]
cursor = Cursor.in_file(repo, file, 8)
loaded = Filter.load(bundle, judge="light", settings=["filter.thresholds.more=0"])
selection = loaded.select(cursor, repo=repo)
assert selection.decisions and loaded.render(cursor, selection.kept).ids, selection.reason
with open_server(repo, bundle, upstream=upstream, judge="light", port=0, deadline_ms=60_000) as server:
    threading.Thread(target=server.run, daemon=True).start()
    client = httpx.Client(transport=httpx.HTTPTransport(retries=5), trust_env=False, timeout=60)
    reply = client.post(f"{server.url}/infill", json={"input_prefix": cursor.prefix, "input_suffix": ""})
    assert reply.raise_for_status().json()["filter"]["outcome"] != "fallback"
heavy = {"torch", "transformers", "prefect", "dvc", "mlflow", "great_expectations"} & set(sys.modules)
assert not heavy, heavy
"""


def test_selecting_and_serving_need_none_of_them(trained, copier, toy_repositories):
    repo = toy_repositories[0]
    with model_server(copier) as upstream:
        arguments = [trained.bundle, repo, min(repo.rglob("*.py")), upstream.url]
        subprocess.run([sys.executable, "-c", SCRIPT, *arguments], check=True, timeout=300)
