"""A real server on loopback, a scripted upstream, and a small shop's repository."""

import json
import shutil
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
from prometheus_client.parser import text_string_to_metric_families
from support.services import registered

from codefilter.api.serving import open_server
from codefilter.bundle.bundle import Bundle
from codefilter.generators.identity import read_tokenizer
from codefilter.params.file import load_params
from codefilter.params.schema import Policy
from codefilter.registry.client import open_registry
from codefilter.registry.store import aliases
from codefilter.runtime.storage import read_json, write_json
from codefilter.serving.shadow import KeepsAll

ABOVE = "def checkout(cart, customer):\n    basket = cart.items()\n"
PREFIX, SUFFIX = ABOVE + "    total = ", "\n    return receipt(total)\n"
SHOP = {
    "shop/checkout.py": PREFIX + "stale_answer(basket, customer)" + SUFFIX,
    "shop/prices.py": "def useful_total(cart, customer):\n    return sum(cart.basket)\n",
    "shop/noise.py": "def greet(customer):\n    print(customer.name)\n",
}
TOKEN = "ghp_" + "a1B2" * 9


class Upstream(ThreadingHTTPServer):
    """A scripted model server. It acts as llama.cpp does, and writes what `answer(prompt)` yields."""

    request_queue_size = 128

    def __init__(self, model):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.tokenizer = f"http://127.0.0.1:{self.server_port}", read_tokenizer(model)
        self.prompts, self.hang_ups, self.is_down = [], 0, False
        self.answer = lambda prompt: ["useful", "_total", "(cart)"]

    def handle_error(self, request, client_address):
        """Callers hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send(json.dumps({"data": [{"id": "tiny", "owned_by": "llamacpp"}]}))

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if server.is_down:
            return
        if not body.get("stream"):
            self._send("{}", 404)
            return
        server.prompts.append(prompt := server.tokenizer.decode(body["prompt"]))
        self._send("")
        try:
            for text in server.answer(prompt):
                self._event(text, None)
            self._event("", "stop")
        except OSError:
            server.hang_ups += 1

    def _event(self, text, finish):
        self.wfile.write(f"data: {json.dumps({'choices': [{'text': text, 'finish_reason': finish}]})}\n\n".encode())

    def _send(self, text, status=200):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())


class KeepsUseful(KeepsAll):
    def polarity(self, accepted, candidates, index):
        is_useful = "useful" in candidates[index].text
        return {"pos": float(is_useful), "neg": 0.0, "neu": float(not is_useful)}


class Client(httpx.Client):
    def __init__(self, url, service=None):
        super().__init__(base_url=url, trust_env=False, timeout=30)
        self.url, self.service = url, service

    def use_judge(self, judge, **changes):
        tracker = self.service.tracker
        changed = replace(tracker.current.filter, judge=judge, policy=Policy())
        tracker.current = replace(tracker.current, filter=changed, **changes)

    def context(self, **body):
        return self.post("/v1/context", json={"prefix": PREFIX, "suffix": SUFFIX, **body}).raise_for_status().json()

    def paths(self, **body):
        return [chunk["path"] for chunk in self.context(**body)["chunks"]]

    def complete(self, **body):
        return self.post("/v1/completions", json={"prompt": PREFIX, "suffix": SUFFIX, **body})

    def status(self):
        return self.get("/v1/status").json()

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == f"codefilter_{name}"]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


@contextmanager
def running(*arguments, **options):
    options = {"port": 0, "poll_seconds": 0.05, "deadline_ms": 20_000, **options}
    with open_server(*arguments, **options) as server, Client(server.url, server.service) as client:
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            eventually(lambda: answers(client))
            yield client
        finally:
            server.stop()
            thread.join()


def answers(client):
    try:
        return client.get("/health").is_success
    except httpx.TransportError:
        return False


def eventually(condition, seconds=60):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.02)
    return result


def events(reply):
    return [json.loads(line[6:]) for line in reply.text.split("\n") if line.startswith("data: {")]


def resealed(source, folder, **changes):
    if source != folder:
        shutil.copytree(source, folder)
    return Bundle.seal(folder, Bundle.open(folder).manifest.model_copy(update=changes))


def register_version(workspace, **changes):
    """The workspace's bundle, with these changes to its manifest, as the challenger."""
    bundle = resealed(workspace.bundle, workspace.bundle, **changes)
    write_json(workspace.evaluation, read_json(workspace.evaluation) | {"bundle": bundle.hash})
    workspace.lock.touch()
    return registered(workspace)


def registry_of(workspace):
    return open_registry(workspace, load_params(workspace.params).registry)


def make_champion(workspace, version):
    with registry_of(workspace) as registry:
        registry.client.set_registered_model_alias(registry.model, "champion", str(version))
        aliases(registry)  # It enters the move in the log, which a rollback reads.


def keeping(threshold):
    """A manifest's changes for a light judge that always retrieves, and keeps what scores above `threshold`."""
    return {"judge": "light", "policies": {"light": Policy(thresholds={"more": 0, "pos": threshold})}}
