"""More work than the filter can do, and prompts that stay the same while a line is typed."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

from serving.rig import ABOVE, PREFIX, KeepsUseful, eventually

from codefilter.filtering.loop import Decision, Selection
from codefilter.retrieval.chunks import Chunk
from codefilter.retrieval.index import Index
from codefilter.serving.steady_chunks import SteadyChunks
from codefilter.serving.workers import THREADS, Workers


class Waits(KeepsUseful):
    """It waits for leave to judge a cursor that says `slow`."""

    def __init__(self):
        self.waiting, self.leave = threading.Event(), threading.Event()

    def start(self, cursor):
        if "slow" in cursor.prefix:
            self.waiting.set()
            self.leave.wait(60)
        return KeepsUseful().start(cursor)


def test_a_busy_filter_answers_a_line_from_its_last_selection_until_a_file_is_saved(serve, shop):
    client = serve()
    client.use_judge(judge := Waits())
    first = client.context()
    assert not client.context(prefix=PREFIX + "u")["reused"]
    with ThreadPoolExecutor() as pool:
        pool.submit(client.context, prefix="slow\n")
        judge.waiting.wait(60)
        try:
            again = client.context(prefix=PREFIX + "us")
            assert again["reused"] and again["tokens"] == first["tokens"] > 0
            assert not client.context(prefix=PREFIX + "\n")["reused"]
            assert not client.context(prefix=ABOVE + "    while ")["reused"]
            assert not any(client.context(chunks=[{"text": "useful"}])["reused"] for _ in range(2))
            (shop / ".gitignore").write_text("prices.py\n")
            eventually(lambda: "shop/prices.py" not in client.paths(prefix=PREFIX + "us"))
        finally:
            judge.leave.set()
    assert client.metric("reused_selections_total") > 0


def test_a_large_repository_is_indexed_after_the_server_has_started(serve, monkeypatch):
    monkeypatch.setattr("codefilter.retrieval.index.QUICK_CHARACTERS", 10)
    leave, build = threading.Event(), Index.build
    monkeypatch.setattr(Index, "build", lambda index: leave.wait(60) and build(index))
    client = serve()
    snippets = {"chunks": [{"path": "new.py", "text": "useful"}], "retrieve": True}
    assert client.status()["indexing"] == ["shop"] and client.paths(**snippets) == ["new.py"]
    leave.set()
    eventually(lambda: "shop/prices.py" in client.paths())
    assert client.status()["indexing"] == []


def test_work_that_would_be_late_is_refused_and_abandoned_work_never_starts():
    async def scenario():
        workers, leave, started = Workers(max_jobs=100), threading.Event(), []
        await workers.run(lambda: leave.wait(0.05), 60)
        assert not workers.is_overloaded(0.001)  # An idle thread always tries.
        blocked = [asyncio.create_task(workers.run(lambda: leave.wait(60), 60)) for _ in range(THREADS)]
        await asyncio.sleep(0.05)
        assert await workers.run(lambda: started.append(True), 0.01) is None
        await asyncio.sleep(0.05)
        assert workers.is_overloaded(0.001) and not workers.is_overloaded(600)
        leave.set()
        assert all(await asyncio.gather(*blocked)) and not started

    asyncio.run(scenario())


def test_a_line_keeps_its_chunk_while_the_judge_still_wants_it():
    first, second = Chunk.given("a.py", "a"), Chunk.given("b.py", "b")

    def selection(kept, other, others_polarity):
        return Selection("exhausted", [Decision(kept, {}, "pos", True), Decision(other, {}, others_polarity, False)])

    steady = SteadyChunks()
    assert steady.of("line", selection(first, second, "pos")) == [first]
    assert steady.of("line", selection(second, first, "pos")) == [first]
    assert steady.of("next line", selection(second, first, "pos")) == [second]
    assert steady.of("line", selection(second, first, "neu")) == [second]
