"""The top 10 in a 400,000-line repository, beside bm25s and a plain scan of token sets.

    pip install bm25s
    python benchmarks/retrieval.py [aligned] [symbols] [hybrid]

Each time runs from the lines before a cursor to the ten best windows, with the index already built.
"""

import heapq
import random
import sys
import time

import bm25s
from real_code import installed_source

from codefilter.languages import PYTHON, identifiers
from codefilter.params.schema import RetrieveParams
from codefilter.repository.cursor import cursor_in_text
from codefilter.retrieval.chunks import lines_before
from codefilter.retrieval.files import Files, Windows
from codefilter.retrieval.retrievers import create_retriever

LINES, QUERIES, SCANNED = 400_000, 500, 40


def milliseconds(answer, cursors, repeats=3):
    best = float("inf")
    for _ in range(repeats):
        started = time.process_time()
        answer(cursors)
        best = min(best, time.process_time() - started)
    return 1000 * best / len(cursors)


def main() -> None:
    params, files, draws = RetrieveParams(), Files(installed_source("torch", LINES)), random.Random(0)
    long = [file for file in files.sources if file.text.count("\n") > 30]
    cursors = [
        cursor_in_text(file.text, file.path, "", draws.randrange(12, file.text.count("\n")))
        for file in draws.choices(long, [len(file.text) for file in long], k=QUERIES)
    ]
    windows = Windows(files, params)
    names = [identifiers(*window) for window in windows.texts()]
    print(f"{sum(map(len, files.lines)):,} lines, {len(names):,} windows, {QUERIES} cursors")

    def query(cursor):
        return identifiers("\n".join(lines_before(cursor, params.query_lines)), PYTHON)

    def scan(cursor):
        wanted, own = query(cursor), files.own_file.find(cursor)
        places = (range(windows.firsts[at], windows.firsts[at + 1]) for at in range(len(files.lines)) if at not in own)
        scores = (
            ((both := len(wanted & names[at])) / (len(wanted) + len(names[at]) - both or 1), -at)
            for span in places
            for at in span
        )
        return windows.shown(
            ((-at, score) for score, at in heapq.nlargest(2 * params.top_k, scores) if score), "jaccard"
        )

    times = {}
    for name in ("jaccard", *sys.argv[1:]):
        started = time.process_time()
        retriever = create_retriever(name, files, params)
        built = time.process_time() - started
        times[name] = milliseconds(
            lambda some, retriever=retriever: list(map(retriever.retrieve, some)),
            cursors,
            3 if name == "jaccard" else 1,
        )
        print(f"{name}: {times[name]:.2f} ms a cursor, after {built:.1f} s of indexing")
        if name == "jaccard":
            assert list(map(retriever.retrieve, cursors[:SCANNED])) == list(map(scan, cursors[:SCANNED]))

    peer = bm25s.BM25()
    peer.index(list(map(list, names)), show_progress=False)

    def ask(some):
        return peer.retrieve([list(query(cursor)) or ["_"] for cursor in some], k=params.top_k, show_progress=False)

    rivals = {
        "bm25s, a query at a time": milliseconds(lambda some: [ask([cursor]) for cursor in some], cursors),
        "bm25s, all queries at once": milliseconds(ask, cursors),
        "a plain scan, with the same results": milliseconds(lambda some: list(map(scan, some)), cursors[:SCANNED], 1),
    }
    for name, own in rivals.items():
        print(f"{name}: {own:.2f} ms, {own / times['jaccard']:.1f}x jaccard")


if __name__ == "__main__":
    main()
