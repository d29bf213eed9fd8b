"""The filter's lead in exact match over each baseline, on a workspace's tasks.

    python benchmarks/lead.py WORKSPACE [--split test] [--limit N] [--baselines NAME ...]
                              [--nothing-below] [--in-file-tokens N] [--generator MODEL]

`reranked` needs `pip install bm25s`. A smaller limit takes a part of a larger one's tasks, and a run resumes.

Completions are greedy, and each ends as soon as it departs from the target. So exact match costs little more than
reading the prompt, and unlike one teacher-forced pass it is exactly what a whole completion would score.
"""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import groupby
from pathlib import Path

from codefilter import Cursor, Filter
from codefilter.bundle.bundle import Bundle
from codefilter.corpus.store import Corpus
from codefilter.evaluation import intervals
from codefilter.evaluation.arms import Arm, truncated
from codefilter.evaluation.inference import PROMPTS_PER_SHARD, retrieve_all
from codefilter.evaluation.metrics import code_lines, repoeval
from codefilter.filtering.requests import RequestBuilder
from codefilter.generators.decoding import has_lines
from codefilter.generators.identity import ModelIdentity
from codefilter.generators.interface import Generator, Request
from codefilter.generators.loading import map_with_generator, resolve_generator
from codefilter.labeling.tables import Example, read_examples
from codefilter.languages import identifiers
from codefilter.params.file import load_params
from codefilter.params.schema import GeneratorParams, RetrieveParams
from codefilter.retrieval.chunks import Chunk, lines_before
from codefilter.retrieval.edited_file import EditedFile
from codefilter.retrieval.files import Files, Windows, top_positions
from codefilter.runtime.cache import open_cache
from codefilter.runtime.progress import track
from codefilter.runtime.storage import digest
from codefilter.workspace import Workspace

BASELINES = {
    "none": "No retrieval",
    "jaccard_all": "Jaccard's top 10 of other files, as comments",
    "top_k": "The filter's retriever with no judge, at equal tokens",
    "top_1": "Its first chunk for every task",
    "pool": "Jaccard's top 10 of the same pool, as plain code",
    "window": "No retrieval, and a longer window, at equal tokens",
    "reranked": "BM25 and a cross-encoder on the same pool, at equal tokens",
}
CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"


class Comparison:
    def __init__(self, workspace: Workspace, bundle: Bundle, generator: ModelIdentity, examples: list[Example]) -> None:
        self.workspace, self.bundle, self.generator, self.examples = workspace, bundle, generator, examples
        self.params, self.files = load_params(workspace.params), Corpus(workspace.corpus).files
        self.tasks = {example.task.id: example.task for example in examples}

    @cached_property
    def candidates(self) -> Arm:
        return self.retrieve(self.bundle.manifest.retrieve)

    def retrieve(self, params: RetrieveParams) -> Arm:
        return retrieve_all(self.files, self.examples, params, self.bundle.renderer.window)[0]

    @cached_property
    def kept(self) -> Arm:
        context_filter = Filter.from_bundle(self.bundle, self.bundle.adapt(self.params, ()))
        selections = {
            name: context_filter.select(task.cursor, candidates=self.candidates[name])
            for name, task in self.tasks.items()
        }
        assert all(selection.outcome != "fallback" for selection in selections.values())
        return {name: selection.kept for name, selection in selections.items()}

    def baseline(self, name: str) -> tuple[Arm, dict]:
        """Each task's chunks, and how the prompt differs from the filter's."""
        renderer, nothing = self.bundle.renderer, {task: [] for task in self.tasks}
        tokens = sum(map(renderer.tokens, self.kept.values()))
        match name:
            case "jaccard_all":
                return self.retrieve(RetrieveParams()), {"chunk_style": "comment"}
            case "top_k":
                return truncated(self.candidates, tokens, renderer), {}
            case "top_1":
                return {task: chunks[:1] for task, chunks in self.candidates.items()}, {}
            case "pool":
                return self.retrieve(RetrieveParams(edited_file=True)), {}
            case "window":
                return nothing, {"in_file_tokens": renderer.params.in_file_tokens + round(tokens / len(self.tasks))}
            case "reranked":
                return truncated(dict(self.reranked()), tokens, renderer), {}
        return nothing, {}

    def reranked(self) -> Iterable[tuple[str, list[Chunk]]]:
        """BM25's ten best windows of the other files and ten of the edited one, in the cross-encoder's order."""
        for repository, tasks in groupby(self.tasks.values(), lambda task: task.repository):
            search = bm25(Files(self.files(repository)))
            for task in tasks:
                cursor = task.cursor
                chunks = search(cursor) + bm25(EditedFile(cursor, self.bundle.renderer.window(cursor), None))(cursor)
                scores = dict(zip(chunks, relevance(query_of(cursor), chunks), strict=True)) if chunks else {}
                yield task.id, sorted(scores, key=scores.__getitem__, reverse=True)

    def run(self, arm: Arm, changes: dict) -> tuple[list[bool], float]:
        """Whether each task's completion is exact, and the mean tokens of its chunks."""
        renderer = self.generator.renderer(self.bundle.manifest.prompt.model_copy(update=changes))
        builder, keys, requests = RequestBuilder(self.generator, renderer), [], {}
        for name, task in self.tasks.items():
            stop = partial(is_decided, task.target)
            request = builder.request(task.cursor, arm[name], self.params.max_new_tokens, stop)
            keys.append(digest("lead", self.generator.fingerprint, repr(replace(request, watch=None)), task.target))
            requests[keys[-1]] = request
        with open_cache(self.workspace.results) as results:
            order = sorted(results.missing(keys), key=lambda key: -len(requests[key].prompt.ids))
            starts = range(0, len(order), PROMPTS_PER_SHARD)
            shards = [{key: requests[key] for key in order[start : start + PROMPTS_PER_SHARD]} for start in starts]
            completed = map_with_generator(complete, shards, self.generator, self.params.runtime)
            for texts in track(completed, "Generating", len(shards)):
                results.put(texts)
            texts = list(map(results.get, keys))
        hits = [bool(repoeval(text, task.target).exact) for text, task in zip(texts, self.tasks.values(), strict=True)]
        return hits, sum(renderer.tokens(renderer.within_budget(chunks)) for chunks in arm.values()) / len(arm)


def is_decided(target: str, text: str) -> bool:
    expected = code_lines(target)
    return has_lines(len(expected), text) or not "\n".join(expected).startswith("\n".join(code_lines(text)))


def complete(generator: Generator, requests: dict[str, Request]) -> dict[str, str]:
    completions = generator.complete(list(requests.values()))
    return {key: completion.text for key, completion in zip(requests, completions, strict=True)}


def query_of(cursor: Cursor) -> str:
    return "\n".join(lines_before(cursor, RetrieveParams().query_lines))


def bm25(files: Files) -> Callable[[Cursor], list[Chunk]]:
    import bm25s

    windows, index = Windows(files, RetrieveParams()), bm25s.BM25()
    names = (identifiers(text, file.language) for file in files.sources for text in windows.texts(file))
    index.index([sorted(window) or ["_"] for window in names], show_progress=False)

    def search(cursor: Cursor) -> list[Chunk]:
        scores = index.get_scores(sorted(identifiers(query_of(cursor), cursor.language)) or ["_"])
        files.mask_hidden(cursor, scores, windows.offsets)
        return windows.top_chunks(((place, float(scores[place])) for place in top_positions(scores, 20)), "bm25")

    return search


@cache
def cross_encoder() -> tuple:
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    model = AutoModelForSequenceClassification.from_pretrained(CROSS_ENCODER)
    return AutoTokenizer.from_pretrained(CROSS_ENCODER), model.requires_grad_(False)


def relevance(query: str, chunks: list[Chunk]) -> list[float]:
    """One pair a pass, since padding costs a CPU more than batching saves."""
    tokenizer, model = cross_encoder()
    pairs = (tokenizer(query, chunk.text, truncation=True, return_tensors="pt") for chunk in chunks)
    return [model(**pair).logits.item() for pair in pairs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    parser.add_argument("--limit", type=int, help="tasks")
    parser.add_argument("--baselines", nargs="+", choices=BASELINES, default=["jaccard_all"])
    parser.add_argument("--nothing-below", action="store_true", help="the file ends at the cursor")
    parser.add_argument("--in-file-tokens", type=int, help="in every arm")
    parser.add_argument("--generator", help="by default, the one that made the labels")
    options = parser.parse_args()
    workspace = Workspace(options.workspace)
    bundle = Bundle.open(workspace.bundle)
    generator, prompt = bundle.manifest.generator, bundle.manifest.prompt
    if options.in_file_tokens:
        prompt = prompt.model_copy(update={"in_file_tokens": options.in_file_tokens})
        bundle = replace(bundle, manifest=bundle.manifest.model_copy(update={"prompt": prompt}))
    if options.generator:
        runtime = load_params(workspace.params).runtime
        generator = resolve_generator(GeneratorParams(model=options.generator), prompt.mode, runtime)
    drawn = sorted((example.task for example in read_examples(workspace, options.split)), key=lambda task: task.id)
    tasks = sorted(drawn[: options.limit], key=lambda task: task.repository)
    examples = [Example(replace(task, suffix="") if options.nothing_below else task, []) for task in tasks]

    comparison, repositories = Comparison(workspace, bundle, generator, examples), [task.repository for task in tasks]
    print(f"{len(tasks):,} tasks of {len(set(repositories))} repositories, {generator.model} in {generator.precision}")
    print("| Arm | Tokens of chunks | Exact match, % | The filter's lead |\n|---|--:|--:|--:|")
    filtered, tokens = comparison.run(comparison.kept, {})
    print(f"| Filter | {tokens:,.0f} | {intervals.show(intervals.percentage(filtered, repositories))} | |", flush=True)
    for name in options.baselines:
        hits, tokens = comparison.run(*comparison.baseline(name))
        exact = intervals.show(intervals.percentage(hits, repositories))
        lead = intervals.show(intervals.percentage_difference(filtered, hits, repositories), signed=True)
        print(f"| {BASELINES[name]} | {tokens:,.0f} | {exact} | {lead} |", flush=True)


if __name__ == "__main__":
    main()
