import pytest
from serving.rig import ABOVE, PREFIX, SUFFIX, events, eventually
from support.toy_code import write_repository

from codefilter.serving import type_through

SUGGESTION = "useful_total(cart)"


def text_of(reply):
    return reply.raise_for_status().json()["choices"][0]["text"]


def test_typing_a_suggestion_calls_the_generator_once(serve, upstream):
    client = serve()
    replies = [client.complete(prompt=PREFIX + SUGGESTION[:typed]) for typed in range(len(SUGGESTION))]
    assert list(map(text_of, replies)) == [SUGGESTION[typed:] for typed in range(len(SUGGESTION))]
    streamed = events(client.complete(prompt=PREFIX + "use", stream=True))
    assert [(event["choices"][0]["text"], event["choices"][0]["finish_reason"]) for event in streamed] == [
        (SUGGESTION[3:], "stop")
    ]
    assert (len(upstream.prompts), client.metric("typed_through_total")) == (1, len(SUGGESTION))
    assert client.post("/v1/feedback", json={"id": replies[-1].json()["id"], "accepted": True}).is_success


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_it_holds_over_a_line_end_while_the_editors_window_slides(serve, upstream, line_end):
    client, lines = serve(), [f"step_{number} = {number}" for number in range(60)]
    upstream.answer = lambda _: ["one()\n", "later = two()"]

    def infill(first, *typed):
        body = {"input_prefix": line_end.join([*lines[first:], *typed]), "input_suffix": line_end}
        return client.post("/infill", json=body).json()["content"]

    assert infill(0, "now = ") == f"one(){line_end}later = two()"
    assert infill(1, "now = one()", "lat") == "er = two()"
    assert len(upstream.prompts) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"prompt": PREFIX + "other"},
        {"prompt": PREFIX + SUGGESTION},
        {"prompt": "import os\n" + PREFIX + "use"},
        {"prompt": ABOVE + "    price = use"},
        {"suffix": ")" + SUFFIX},
        {"path": "shop/new.py"},
        {"stop": "("},
    ],
)
def test_any_other_request_goes_to_the_generator(serve, upstream, change):
    client = serve()
    client.complete()
    client.complete(**{"prompt": PREFIX + "use", **change}).raise_for_status()
    assert len(upstream.prompts) == 2


def test_a_suggestion_does_not_outlive_its_source_the_switch_or_its_age(serve, shop, upstream, monkeypatch):
    client = serve()

    def ignore_the_source():
        write_repository(shop, {".gitignore": "prices.py\n"})
        eventually(lambda: "shop/prices.py" not in client.paths())

    for change in (
        ignore_the_source,
        lambda: client.put("/v1/filter", json={"enabled": False}).raise_for_status(),
        lambda: monkeypatch.setattr(type_through, "MAX_AGE_SECONDS", 0),
    ):
        client.complete()
        change()
        client.complete(prompt=PREFIX + "use").raise_for_status()
    assert (len(upstream.prompts), client.metric("typed_through_total")) == (6, 0)
