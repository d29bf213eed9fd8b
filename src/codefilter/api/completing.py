"""From a cursor in a working copy to its candidates, the chunks that are kept, and a completion."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from codefilter.api.settings import PathName, current_params, current_workspace, generator_for, params_for_languages
from codefilter.repository.cursor import Cursor, Window, locate, repository_root
from codefilter.repository.egress import clear
from codefilter.repository.files import read_source_file
from codefilter.repository.working_copy import WorkingCopy
from codefilter.runtime.progress import say

if TYPE_CHECKING:
    from codefilter.filtering.filter import Filter
    from codefilter.filtering.loop import Selection


def retrieve(
    repo: PathName,
    file: PathName,
    line: int,
    column: int = 1,
    retriever: str | None = None,
    settings: Sequence[str] = (),
) -> dict[str, Any]:
    """The candidates for a cursor, best first: `{"chunks": [{path, start_line, end_line, text, score}]}`."""
    from codefilter.filtering.filter import open_index
    from codefilter.generators.identity import identify

    cursor = Cursor.in_file(repo, file, line, column)
    chosen = [f"retrieve.retriever={retriever}"] if retriever else []
    params = params_for_languages([cursor.language.name], [*settings, *chosen])
    window = None
    if params.retrieve.edited_file:  # The generator's tokenizer says what its prompt would leave out.
        generator = identify(params.generator, params.prompt.mode, "cpu", "generator.format", served=True)
        window = generator.renderer(params.prompt).window(cursor)
    index = open_index(repository_root(repo), params)
    if window and index.folder.working_copy.is_private(cursor.path):
        window = Window(cursor.prefix.count("\n"), cursor.suffix.count("\n"))  # It leaves no line to offer.
    prefix, suffix = clear([cursor.prefix, cursor.suffix], secrets=index.snapshot.contents.secrets)
    chunks = index.snapshot.retrieve(replace(cursor, prefix=prefix, suffix=suffix), window=window)
    return {"chunks": list(map(asdict, chunks))}


def select(
    repo: PathName, file: PathName, line: int, column: int = 1, model: str | None = None, settings: Sequence[str] = ()
) -> dict[str, Any]:
    """Run the filter: `{outcome, chunks: [{..., polarity, kept}], tokens, timings}`, with the chunks that it judged.

    `model` is an alias, a version number or a bundle's folder; by default the champion, challenger or starter.
    """
    from codefilter.filtering.filter import Filter

    cursor = Cursor.in_file(repo, file, line, column)
    current_workspace()  # It upgrades a workspace of an earlier release.
    return _select(Filter.load(model, settings=settings), cursor, repo).as_json()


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
    from codefilter.filtering.filter import Filter
    from codefilter.filtering.requests import RequestBuilder
    from codefilter.generators.loading import load_generator
    from codefilter.judges.loading import token_model
    from codefilter.registry.store import find_bundle
    from codefilter.serving.fitting import CompletionFitter
    from codefilter.serving.insertion import with_line_ends_of
    from codefilter.serving.requests import CompletionLimits

    (root, path), cursor = locate(repo, file), Cursor.in_file(repo, file, line, column)
    current_workspace()
    bundle, is_self = find_bundle(model), generator == "self"
    identity = (
        token_model(bundle, current_params(settings).runtime) if is_self else generator_for(bundle, generator, settings)
    )
    context_filter = Filter.load(bundle.fitted_to(identity, settings), settings=settings)
    bundle, params = context_filter.bundle, context_filter.params
    WorkingCopy(root, params.ingest).require_public(path)
    manifest = bundle.manifest
    builder = RequestBuilder(identity, identity.renderer(manifest.prompt), is_self and manifest.has_control_tokens)

    selection = _select(context_filter, cursor, root)
    limits = CompletionLimits(max_new_tokens, lines=lines)
    request = builder.request(cursor, selection.kept, max_new_tokens, lambda text: fitter.fit_partial(text)[1])
    fitter = CompletionFitter.for_request(cursor.prefix, cursor.suffix, limits, request, builder.renderer)
    generated = load_generator(identity, params.runtime).complete([request])[0]
    selection.timings.update(prefill=generated.prefill_seconds, decode=generated.decode_seconds)
    completion = fitter.fit_final(generated.text, is_truncated=generated.finish_reason == "length")
    # On a line that is already written, the right answer repeats it, and is still what the user wants to see.
    rest = cursor.suffix.partition("\n")[0].rstrip()
    if not completion and any(map(str.isalnum, rest)):
        fitter = CompletionFitter.for_request(cursor.prefix, "", limits, request, builder.renderer)
        completion = fitter.fit_final(generated.text.partition("\n")[0].rstrip())
    return {**selection.as_json(), "completion": with_line_ends_of(read_source_file(root / path), completion)}


def _select(context_filter: "Filter", cursor: Cursor, repo: PathName) -> "Selection":
    selection = context_filter.select(cursor, repo=repo)
    if selection.reason:
        say(f"Falling back to the in-file context: {selection.reason}")
    return selection
