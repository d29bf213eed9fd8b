"""What runs at a keystroke must work where the heavy libraries are not installed."""

import subprocess
import sys

from support.model_server import ModelServer

SCRIPT = """
import sys, threading, httpx

for name in ("torch", "transformers", "prefect", "dvc", "mlflow", "great_expectations"):
    sys.modules[name] = None

from codefilter import Cursor, Filter
from codefilter.api.serving import open_server

bundle, repo, file, upstream = sys.argv[1:]
cursor, loaded = Cursor.in_file(repo, file, 8), Filter.load(bundle, judge="light", settings=["filter.thresholds.more=0"])
selection = loaded.select(cursor, repo=repo)
assert selection.decisions and loaded.render(cursor, selection.kept).ids, selection.reason
with open_server(repo, bundle, upstream=upstream, judge="light", port=0, deadline_ms=60_000) as server:
    threading.Thread(target=server.run, daemon=True).start()
    client = httpx.Client(transport=httpx.HTTPTransport(retries=5), trust_env=False, timeout=60)
    reply = client.post(f"{server.url}/infill", json={"input_prefix": cursor.prefix, "input_suffix": ""})
    assert reply.raise_for_status().json()["filter"]["outcome"] != "fallback"
"""


def test_selecting_and_serving_need_none_of_them(trained, copier, toy_repositories):
    repo = toy_repositories[0]
    with ModelServer(copier) as upstream:
        arguments = [trained.bundle, repo, min(repo.rglob("*.py")), upstream.url]
        subprocess.run([sys.executable, "-c", SCRIPT, *arguments], check=True, timeout=300)
