import pytest
from serving.rig import PREFIX, SUFFIX
from support.toy_code import write_repository

from codefilter.serving.shadow import KeepsAll


def complete(client, base="", **segments):
    body = {"language": "python", "segments": {"prefix": PREFIX, "suffix": SUFFIX, **segments}}
    return client.post(f"{base}/v1/completions", json=body)


def test_declarations_and_snippets_are_judged_and_the_clipboard_is_not_read(serve, upstream):
    reply = complete(
        serve(),
        filepath="shop/checkout.py",
        clipboard="useful_clipboard = basket",
        declarations=[
            {"filepath": "tax.py", "body": "useful_tax = basket"},
            {"filepath": "/usr/lib/python3/decimal.py", "body": "useful_outside = basket"},
        ],
        relevant_snippets_from_changed_files=[{"filepath": "idle.py", "body": "idle = basket", "score": 3}],
        relevant_snippets_from_recently_opened_files=[
            {"filepath": "fee.py", "body": "useful_fee = basket", "score": 1}
        ],
    )
    [choice], [prompt] = reply.json()["choices"], upstream.prompts
    assert (choice["index"], choice["text"]) == (0, "useful_total(cart)")
    names = ("useful_tax", "useful_fee", "useful_total", "idle", "useful_clipboard", "useful_outside")
    assert [name for name in names if name in prompt] == ["useful_tax", "useful_fee", "useful_total"]


@pytest.mark.parametrize(
    "path", [None, "shop/checkout.py", "checkout.py", "src/shop/shop/checkout.py", "../checkout.py"]
)
def test_the_edited_file_is_known_from_wherever_the_editor_was_started(serve, upstream, path):
    client = serve()
    client.use_judge(KeepsAll())
    assert complete(client, filepath=path).status_code == 200
    assert ("greet" in upstream.prompts[0], "stale" in upstream.prompts[0]) == (True, False)


def test_an_ignored_file_is_refused_by_its_path(serve, shop, upstream):
    write_repository(shop, {".gitignore": "local.py\n", "shop/local.py": ""})
    assert complete(serve(), filepath="shop/local.py").status_code == 403
    assert upstream.prompts == []


@pytest.mark.parametrize("base", ["", "/repos/shop"])
def test_events_count_as_feedback_once(serve, base):
    client = serve()
    assert client.get(f"{base}/v1/health").json()["model"] == "codefilter"
    assert client.get(f"{base}/v1beta/server_setting").json() == {"disable_client_side_telemetry": True}
    first, second, third = (complete(client, base).json()["id"] for _ in range(3))
    events = [("view", first), ("select", first), ("select", first), ("dismiss", second), ("view", third)]
    for kind, reply_id in [*events, ("select", "unknown")]:
        body = {"type": kind, "completion_id": reply_id, "choice_index": 0}
        assert client.post(f"{base}/v1/events", json=body).status_code == 200
    assert [client.metric("feedback_total", verdict=verdict) for verdict in ("accepted", "rejected")] == [1, 1]


def test_a_request_without_code_is_told_what_it_lacks(serve):
    reply = serve().post("/v1/completions", json={"language": "python"})
    assert reply.status_code == 400
    assert "give `prompt`, or Tabby's `segments`" in reply.json()["error"]["message"]
