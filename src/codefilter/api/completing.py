"""From a cursor in a working copy to its candidates, the chunks that are kept, and a completion."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codefilter.api.settings import PathName, current_params, generator_for
from codefilter.errors import InputError
from codefilter.params.schema import IngestParams, Params, RetrieveParams
from codefilter.progress import say
from codefilter.tasks.task import Cursor, cursor_in_file

if TYPE_CHECKING:
    from codefilter.bundle.bundle import Bundle
    from codefilter.filtering.loop import Selection
    from codefilter.retrieval.chunks import Chunk


@dataclass(frozen=True)
class _Place:
    root: Path
    text: str  # the file, with its own line ends
    cursor: Cursor


def retrieve(
    repo: PathName,
    file: PathName,
    line: int,
    column: int = 1,
    retriever: str | None = None,
    settings: Sequence[str] = (),
) -> dict[str, Any]:
    """The candidates for a cursor, best first: `{"chunks": [{path, start_line, end_line, text, score}]}`."""
    params = current_params([*settings, *([f"retrieve.retriever={retriever}"] if retriever else [])])
    place = _place(repo, file, line, column)
    return {"chunks": list(map(asdict, _candidates(place.root, params.ingest, params.retrieve, place.cursor)))}


def select(
    repo: PathName, file: PathName, line: int, column: int = 1, model: str | None = None, settings: Sequence[str] = ()
) -> dict[str, Any]:
    """Run the filter: `{outcome, chunks: [{..., polarity, kept}], tokens, timings}`, with the chunks that it judged.

    `model` is an alias, a version number or a bundle's folder; by default the champion, or else the challenger.
    """
    place = _place(repo, file, line, column)
    bundle, params = _bundle_and_params(model, settings)
    if params.runtime.judge_server:
        _refuse_if_private(place, params.ingest)
    return _select(place, bundle, params).as_json()


def complete(
    repo: PathName,
    file: PathName,
    line: int,
    column: int = 1,
    model: str | None = None,
    generator: str | None = None,
    lines: int = 1,
    max_new_tokens: int = 64,
    settings: Sequence[str] = (),
) -> dict[str, Any]:
    """As `select`, with the `completion` of up to `lines` lines.

    `generator` is a model's id or folder, or `self` for the filter's own model; by default, the labels' generator.
    """
    from codefilter.filtering.judges import JudgeFiles
    from codefilter.filtering.writer import Writer
    from codefilter.generators.insertion import with_line_ends_of
    from codefilter.generators.loading import load_generator
    from codefilter.serving.draft import Draft
    from codefilter.serving.question import Limits, Question

    place = _place(repo, file, line, column)
    bundle, params = _bundle_and_params(model, settings)
    _refuse_if_private(place, params.ingest)
    if generator == "self":
        identity = JudgeFiles.of(bundle).token_model(params.runtime)
    else:
        identity = generator_for(bundle, generator, settings)
    writer = Writer(identity, identity.renderer(bundle.manifest.prompt), is_filter=generator == "self")

    selection = _select(place, bundle, params)
    question, limits = Question(place.cursor.prefix, place.cursor.suffix), Limits(max_new_tokens, lines=lines)
    draft = Draft(question, limits, writer.renderer.format.stops, infills=bundle.manifest.prompt.mode == "fim")
    request = writer.request(place.cursor, selection.kept, max_new_tokens, lambda text: draft.settled(text)[1])
    written = load_generator(identity, params.runtime).complete([request])[0]
    selection.timings.update(prefill=written.prefill_seconds, decode=written.decode_seconds)
    completion = draft.final(written.text, is_cut_off=written.finish_reason == "length")
    # On a line that is already written, the right answer repeats it, and is still what the user wants to see.
    rest = place.cursor.suffix.partition("\n")[0].rstrip()
    if not completion and any(map(str.isalnum, rest)) and written.text.partition("\n")[0].rstrip() == rest:
        completion = rest
    return {**selection.as_json(), "completion": with_line_ends_of(place.text, completion)}


def _bundle_and_params(model: str | None, settings: Sequence[str]) -> tuple["Bundle", Params]:
    from codefilter.registry.store import find_bundle

    current = current_params(settings)
    bundle = find_bundle(model)
    return bundle, bundle.adapt(current, settings)


def _select(place: _Place, bundle: "Bundle", params: Params) -> "Selection":
    from codefilter.filtering.judges import JudgeFiles
    from codefilter.filtering.loop import admit

    bundle.require_language(place.cursor.path)
    judge = replace(JudgeFiles.of(bundle), min_legal_probability=params.filter.min_legal_probability).load(
        params.runtime
    )
    candidates = partial(_candidates, place.root, params.ingest, params.retrieve)
    policy = params.filter.policy(bundle.manifest.policies[bundle.manifest.judge].thresholds)
    selection = admit(place.cursor, candidates, judge, policy, bundle.renderer)
    if selection.reason:
        say(f"Falling back to the in-file context: {selection.reason}")
    return selection


def _refuse_if_private(place: _Place, ingest: IngestParams) -> None:
    from codefilter.corpus.folders import WorkingCopy

    if WorkingCopy(place.root, ingest).is_private(place.cursor.path):
        raise InputError(
            f"{place.cursor.path} is ignored or excluded, so it is not sent to a model. "
            "ingest.include brings an ignored file back."
        )


def _candidates(root: Path, ingest: IngestParams, params: RetrieveParams, cursor: Cursor) -> list["Chunk"]:
    from codefilter.corpus.files import read_folder
    from codefilter.corpus.summary import summarize
    from codefilter.retrieval.retrievers import build_retriever

    files, dropped = read_folder(root, ingest)
    if dropped:
        say(summarize(files, dropped))
    return build_retriever(files, params).retrieve(cursor)


def _place(repo: PathName, file: PathName, line: int, column: int) -> _Place:
    """`file` starts at the repository, or else at the current folder."""
    from codefilter.corpus.files import read_source_file

    root = Path(repo).expanduser().resolve()
    if not root.is_dir():
        raise InputError(f"No such folder: {os.fspath(repo)}")
    path = next((path.resolve() for path in (root / file, Path(file).expanduser()) if path.is_file()), None)
    if path is None or not path.is_relative_to(root):
        raise InputError(f"{os.fspath(file)} is not a file inside {os.fspath(repo)}.")
    text = read_source_file(path)
    return _Place(root, text, cursor_in_file(text, path.relative_to(root).as_posix(), root.name, line, column))
