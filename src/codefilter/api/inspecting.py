"""Two steps of the pipeline, on their own."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from codefilter.api.settings import PathName, current_params, params_for_languages, with_generator
from codefilter.errors import InputError
from codefilter.installation import require_libraries
from codefilter.languages import LANGUAGES
from codefilter.workspace import Workspace


def dedup(folders: Sequence[PathName], settings: Sequence[str] = ()) -> dict[str, list[list[str]]]:
    """Group the folders that are forks or copies of each other. Each is one repository; singletons are included."""
    require_libraries("`dedup`")
    from codefilter.corpus.dedup import cluster_folders

    return {"clusters": cluster_folders(map(Path, folders), params_for_languages(LANGUAGES, settings))}


def score(tasks: PathName, generator: str | None = None, settings: Sequence[str] = ()) -> list[dict[str, Any]]:
    """For each task of a JSON Lines file: `{baseline, chunks: [{log_likelihood, score, polarity}]}`.

    A task that cannot be scored has a null baseline, and its reason under `skipped`. It starts worker processes, so
    a script that calls it needs the usual `if __name__ == "__main__":`.
    """
    require_libraries("`score`")
    from codefilter.generators.loading import resolve_generator
    from codefilter.labeling.impact import label_row
    from codefilter.labeling.scoring import Scorer, ScoringRequest
    from codefilter.retrieval.chunks import Chunk
    from codefilter.runtime.cache import open_cache
    from codefilter.tasks.records import read_records

    params, workspace = with_generator(current_params(), generator, settings), Workspace.around()
    requests = [
        ScoringRequest(record.cursor, record.target, [Chunk.given(chunk.path, chunk.text) for chunk in record.chunks])
        for record in read_records(Path(tasks))
    ]
    if not requests:
        raise InputError(f"{tasks} holds no task.")
    identity = resolve_generator(params.generator, params.prompt.mode, params.runtime, "--set generator.format")
    with open_cache(workspace.results if workspace else None) as cache:
        scored = Scorer(identity, params.prompt, params.runtime, cache).score(requests)

    results: list[dict[str, Any]] = []
    for keys, values in scored:
        if keys.skipped or not math.isfinite(sum(values)):
            results.append({"baseline": None, "chunks": [], "skipped": keys.skipped or "a score is not finite"})
            continue
        rows = [label_row({"baseline": values[0], "log_likelihood": value}, params.label) for value in values[1:]]
        chunks = [{name: row[name] for name in ("log_likelihood", "score", "polarity")} for row in rows]
        results.append({"baseline": values[0], "chunks": chunks})
    return results
