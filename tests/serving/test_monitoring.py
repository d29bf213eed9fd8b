import threading

import pytest
from serving.rig import PREFIX, KeepsUseful, eventually

from codefilter.bundle.evaluation import JudgeMetrics
from codefilter.filtering.loop import Selection
from codefilter.serving.drift import MIN_CURSORS, DriftWindow


def evaluated(n, enough_share, kept_tokens=0.0):
    outcomes = {"enough_at_start": round(n * enough_share), "no_positive": round(n * (1 - enough_share))}
    return JudgeMetrics.model_construct(n=n, outcomes=outcomes, kept_tokens=kept_tokens, stop_rank=None)


def test_metrics_and_status_count_by_repository_and_language(serve):
    client = serve()
    replies = [client.complete().json() for _ in range(3)]
    client.context(path="Main.java")
    for reply, accepted in zip(replies, (True, False), strict=False):
        client.post("/v1/feedback", json={"id": reply["id"], "accepted": accepted}).raise_for_status()
    assert client.post("/v1/feedback", json={"id": replies[0]["id"], "accepted": True}).status_code == 404

    java, python = client.status()["traffic"]
    assert (java["language"], java["fallbacks"]) == ("java", {"language not labelled": 1})
    tokens = replies[0]["filter"]["tokens"]
    expected = {"requests": 3, "retrieval_rate": 1, "stop_rank": 2, "kept_tokens": tokens, "acceptance_rate": 0.5}
    assert python.items() >= {"repository": "shop", "language": "python", **expected}.items()
    assert all(python["seconds"].values())
    place = {"repository": "shop", "language": "python"}
    assert client.metric("selections_total", **place, outcome="exhausted") == 3
    assert client.metric("kept_tokens_sum", **place) == 3 * tokens
    assert client.metric("replies_total", route="completions", status="200") == 3
    assert client.status()["has_evaluation"]


def test_drift_is_flagged_on_many_lines_but_not_on_one(serve):
    client = serve()
    client.use_judge(KeepsUseful(), evaluated=evaluated(200, enough_share=0.6))
    for number in range(MIN_CURSORS):
        client.context(prefix=f"{PREFIX}{number}")
    assert client.status()["traffic"][0]["drift"] == []
    for number in range(MIN_CURSORS):
        client.context(prefix=f"{PREFIX}{number}\n")
    assert client.metric("drift", measure="retrieval_rate", repository="shop") == 1
    assert client.metric("drift", measure="fallback_rate") == 0
    assert '<tr class="problem">' in client.get("/").text


@pytest.mark.parametrize(
    ("baseline", "drifted"),
    [
        (evaluated(1000, 0.5, 50), set()),
        (evaluated(1000, 0.7, 50), {"retrieval_rate"}),
        (evaluated(10, 0.7, 50), set()),  # So small an evaluation cannot tell.
        (evaluated(100_000, 0.42, 42), set()),  # The gap is certain, but too small to matter.
        (evaluated(1000, 0.5, 100), {"kept_tokens"}),
    ],
)
def test_drift_must_be_beyond_chance_and_large(baseline, drifted):
    window = DriftWindow()
    for line in range(500):
        window.add(line, Selection("no_positive", tokens=100) if line % 2 else Selection("enough_at_start"))
    assert {row.measure for row in window.compare(baseline) if row.has_drifted} == drifted


def test_full_retrieval_in_shadow_never_holds_up_a_reply(serve, upstream):
    client, released = serve(shadow="full", shadow_share=1), threading.Event()
    upstream.answer = lambda prompt: ["same" if "greet" not in prompt or released.wait(60) else ""]
    assert client.complete().json()["filter"]["kept"] == 1
    eventually(lambda: len(upstream.prompts) == 2)
    assert client.complete().status_code == 200
    released.set()
    report = eventually(lambda: (counts := client.status()["shadow"])["completions_compared"] and counts)
    assert (report["skipped"], report["same_chunks"], report["same_first_line"]) == (1, 0, 1)
    assert report["shadow_tokens"] > report["served_tokens"]
