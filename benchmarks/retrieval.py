"""The top 10 in a 400,000-line repository, beside bm25s and a plain scan of token sets.

    pip install bm25s
    python benchmarks/retrieval.py [aligned] [symbols] [hybrid]

Each time runs from the lines before a cursor to the ten best windows, with the index already built.
"""

import heapq
import random
import sys
import time
from itertools import pairwise

import bm25s
from real_code import installed_source

from codefilter.languages import PYTHON, identifiers
from codefilter.params.schema import RetrieveParams
from codefilter.repository.cursor import cursor_in_text
from codefilter.retrieval.chunks import lines_before
from codefilter.retrieval.files import Files, Windows
from codefilter.retrieval.retrievers import create_retriever

LINES, QUERIES, SCANNED = 400_000, 500, 40


def milliseconds(search, cursors, repeats=3):
    best = float("inf")
    for _ in range(repeats):
        started = time.process_time()
        search(cursors)
        best = min(best, time.process_time() - started)
    return 1000 * best / len(cursors)


def main() -> None:
    params, files, rng = RetrieveParams(), Files(installed_source("torch", LINES)), random.Random(0)
    long_files = [file for file in files.sources if file.text.count("\n") > 30]
    cursors = [
        cursor_in_text(file.text, file.path, "", rng.randrange(12, file.text.count("\n")))
        for file in rng.choices(long_files, [len(file.text) for file in long_files], k=QUERIES)
    ]
    windows = Windows(files, params)
    names = [identifiers(text, PYTHON) for file in files.sources for text in windows.texts(file)]
    print(
        f"{sum(file.text.count(chr(10)) for file in files.sources):,} lines, {len(names):,} windows, {QUERIES} cursors"
    )

    def query(cursor):
        return identifiers("\n".join(lines_before(cursor, params.query_lines)), PYTHON)

    def scan(cursor):
        query_names, hidden = query(cursor), files.own_file.find(cursor)
        spans = (range(*bounds) for file_id, bounds in enumerate(pairwise(windows.offsets)) if file_id not in hidden)
        scores = (
            ((shared := len(query_names & names[index])) / (len(query_names) + len(names[index]) - shared or 1), -index)
            for span in spans
            for index in span
        )
        best = heapq.nlargest(2 * params.top_k, scores)
        return windows.top_chunks(((-negated, score) for score, negated in best if score), "jaccard")

    times = {}
    for name in ("jaccard", *sys.argv[1:]):
        started = time.process_time()
        retriever = create_retriever(name, files, params)
        built = time.process_time() - started
        times[name] = milliseconds(
            lambda batch, retriever=retriever: list(map(retriever.retrieve, batch)),
            cursors,
            3 if name == "jaccard" else 1,
        )
        print(f"{name}: {times[name]:.2f} ms a cursor, after {built:.1f} s of indexing")
        if name == "jaccard":
            assert list(map(retriever.retrieve, cursors[:SCANNED])) == list(map(scan, cursors[:SCANNED]))

    peer = bm25s.BM25()
    peer.index(list(map(list, names)), show_progress=False)

    def search_bm25s(batch):
        return peer.retrieve([list(query(cursor)) or ["_"] for cursor in batch], k=params.top_k, show_progress=False)

    baselines = {
        "bm25s, a query at a time": milliseconds(lambda batch: [search_bm25s([cursor]) for cursor in batch], cursors),
        "bm25s, all queries at once": milliseconds(search_bm25s, cursors),
        "a plain scan, with the same results": milliseconds(lambda batch: list(map(scan, batch)), cursors[:SCANNED], 1),
    }
    for name, elapsed in baselines.items():
        print(f"{name}: {elapsed:.2f} ms, {elapsed / times['jaccard']:.1f}x jaccard")


if __name__ == "__main__":
    main()
