"""A server on loopback that speaks the model servers' protocols over a real model, with one plain pass a token."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import torch
from transformers import AutoModelForCausalLM, TokenizersBackend

# vLLM 0.36's limits. Its front end refuses a request past the first two. The others are checked only inside its
# engine, which dies of them, so that no later request is answered.
CONTEXT, MAX_LOGPROB_TOKEN_IDS = 2048, 256
FATAL_SIZES = {"allowed_token_ids": 1024, "logit_bias": 1024, "stop_token_ids": 128}


class ModelServer(ThreadingHTTPServer):
    """Set `key`, `failures` (statuses to answer with first) or the `kind`.

    The kinds are vllm, llamacpp, sglang, tgi, lmstudio or ollama."""

    request_queue_size = 128

    def __init__(self, folder, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.name, self.key, self.kind, self.failures = "tiny", None, "vllm", []
        self.scales_out, self.template = False, "{{ .Prompt }}"
        self.requests, self.active, self.most_active = [], 0, 0
        self.max_logprobs, self.is_dead = 20, False
        self.before_request = lambda: None
        self.lock = threading.Lock()
        self.load(folder)

    @property
    def is_vllm(self):
        return self.kind == "vllm"

    def load(self, folder):
        self.model = AutoModelForCausalLM.from_pretrained(folder).eval()
        self.tokenizer = TokenizersBackend.from_pretrained(folder)

    @torch.no_grad()
    def log_probabilities(self, ids):
        return self.model(torch.tensor([ids])).logits[0].log_softmax(-1)

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""


@contextmanager
def model_server(folder, port=0):
    server = ModelServer(folder, port)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        kind = self.server.kind
        owner = {"owned_by": {"ollama": "library", "tgi": self.server.name}.get(kind, kind)}
        owner |= {"max_model_len": CONTEXT} if kind in ("vllm", "sglang") else {}
        if self._refused():
            return
        if self.path == "/info" and kind == "lmstudio":
            self._send({"error": "Unexpected endpoint or method."})
        elif self.path == "/info":
            self._send({"max_input_tokens": CONTEXT}, 200 if kind == "tgi" else 404)
        else:
            self._send({"object": "list", "data": [{"id": self.server.name, "object": "model", **owner}]})

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(body)
            server.active += 1
            server.most_active = max(server.most_active, server.active)
        server.before_request()
        with server.lock:
            server.active -= 1
        if server.is_vllm and any(len(body.get(field, ())) > size for field, size in FATAL_SIZES.items()):
            server.is_dead = True
        if self._refused():
            return
        text_field = {"vllm": "prompt", "llamacpp": "content", "sglang": "text"}.get(server.kind)
        own_routes = {
            ("vllm", "/inference/v1/generate"): self._vllm_tokens,
            ("sglang", "/generate"): self._sglang,
            ("ollama", "/api/show"): self._ollama_show,
            ("ollama", "/api/generate"): self._ollama_generate,
        }
        if self.path == "/detokenize" and text_field:
            self._send({text_field: server.tokenizer.decode(body["tokens"])})
        elif route := own_routes.get((server.kind, self.path)):
            route(body)
        elif self.path != "/v1/completions":
            self._send({"error": "Unexpected endpoint or method."}, 200 if server.kind == "lmstudio" else 404)
        elif server.kind in ("tgi", "lmstudio", "ollama") and (
            not isinstance(body["prompt"], str) or body.get("top_p", 0) >= 1
        ):
            self._send({"error": "invalid"}, 422)
        elif self._is_invalid(body):
            self._send({"error": {"message": f"cannot answer {body}"}}, 400)
        elif body.get("stream"):
            self._start(200, "text/event-stream")
            with suppress(OSError):
                for choice in self._choices(body):
                    self.wfile.write(f"data: {json.dumps({'choices': [choice]}, ensure_ascii=False)}\n\n".encode())
                self.wfile.write(b"data: [DONE]\n\n")
        else:
            [choice] = self._choices(body)
            self._send({"choices": [choice]})

    def _scored(self, ids, start):
        rows = self.server.log_probabilities(ids)
        return [(float(rows[at - 1, token]) if at > start else None, token) for at, token in enumerate(ids)]

    def _vllm_tokens(self, body):
        scored = self._scored(body["token_ids"], body["sampling_params"]["prompt_logprob_start"])
        entries = [None if logprob is None else {str(token): {"logprob": logprob}} for logprob, token in scored]
        self._send(*(({"prompt_logprobs": entries}, 200) if self.server.scales_out else ({"error": {}}, 403)))

    def _sglang(self, body):
        scored = self._scored(body["input_ids"], body["logprob_start_len"])[body["logprob_start_len"] :]
        self._send({"meta_info": {"input_token_logprobs": [[logprob, token, None] for logprob, token in scored]}})

    def _ollama_show(self, body):
        facts = {"general.architecture": "llama", "llama.context_length": CONTEXT}
        self._send({"template": self.server.template, "model_info": facts})

    def _ollama_generate(self, body):
        assert body["raw"]
        self._start(200, "application/x-ndjson")
        for choice in self._choices({"prompt": body["prompt"], "max_tokens": body["options"]["num_predict"]}):
            line = {
                "response": choice["text"],
                "done": bool(choice["finish_reason"]),
                "done_reason": choice["finish_reason"],
            }
            self.wfile.write(json.dumps(line).encode() + b"\n")

    def _is_invalid(self, body):
        return (
            body["model"] != self.server.name
            or "suffix" in body
            or len(self._ids(body)) + body["max_tokens"] > CONTEXT
            or len(body.get("logprob_token_ids", ())) > MAX_LOGPROB_TOKEN_IDS
            or body.get("logprobs", 0) > self.server.max_logprobs
            or body.get("allowed_token_ids") == []
        )

    def _ids(self, body):
        """In a text, whatever spells a marker becomes that marker."""
        return self.server.tokenizer.encode(body["prompt"]) if isinstance(body["prompt"], str) else list(body["prompt"])

    def _choices(self, body):
        server, ids = self.server, self._ids(body)
        for step in range(1, body["max_tokens"] + 1):
            rows = server.log_probabilities(ids)
            biased = rows[-1, : len(server.tokenizer)].clone()
            for token, bias in body.get("logit_bias", {}).items():
                biased[int(token)] += bias
            allowed = body.get("allowed_token_ids") if server.is_vllm else None
            token = allowed[int(biased[allowed].argmax())] if allowed else int(biased.argmax())
            finish = (
                "stop" if token == server.tokenizer.eos_token_id else "length" if step == body["max_tokens"] else None
            )
            choice = {
                "index": 0,
                "text": server.tokenizer.decode([token], skip_special_tokens=True),
                "finish_reason": finish,
            }
            if server.is_vllm and body.get("return_token_ids"):
                choice["token_ids"] = [token]
            if server.is_vllm and "prompt_logprobs" in body:
                scored = [{str(id_): {"logprob": float(rows[at, id_])}} for at, id_ in enumerate(ids[1:])]
                choice["prompt_logprobs"] = [None, *scored]
            if server.is_vllm and "logprobs" in body:  # They come from the raw logits, whatever is allowed or biased.
                wanted_ids = body.get("logprob_token_ids") or rows[-1].topk(body["logprobs"]).indices.tolist()
                logprobs = {f"token_id:{number}": float(rows[-1, number]) for number in (token, *wanted_ids)}
                choice["logprobs"] = {"top_logprobs": [logprobs]}
            yield choice
            ids.append(token)
            if finish:
                return

    def _refused(self):
        if self.server.key and self.headers.get("Authorization") != f"Bearer {self.server.key}":
            self._send({"error": "Unauthorized"}, 401)
            return True
        with self.server.lock:
            status = self.server.failures.pop(0) if self.server.failures else None
        if self.server.is_dead:
            status = 500
        if status:
            self._send({"error": {"message": "busy"}}, status)
        return bool(status)

    def _start(self, status, kind):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()

    def _send(self, document, status=200):
        self._start(status, "application/json")
        self.wfile.write(json.dumps(document).encode())
