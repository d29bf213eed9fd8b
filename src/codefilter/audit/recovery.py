"""Sketches for a version that was stored without them, made from as much of its code as is still here."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from codefilter.bundle.provenance import Provenance, TrainingSketches
from codefilter.corpus.store import Corpus
from codefilter.errors import CodeFilterError
from codefilter.pipeline.dvc_store import cached_folders
from codefilter.repository.record import Repository
from codefilter.repository.sketches import Sketch
from codefilter.runtime.storage import read_rows
from codefilter.tasks.task import read_tasks
from codefilter.workspace import Workspace

INDEX = "repositories.parquet"


def training_sketches(provenance: Provenance, workspaces: Sequence[Workspace]) -> TrainingSketches:
    sketches = provenance.decoded_sketches()
    missing = {row.name: row for row in provenance.learned_repositories if row.name not in sketches}
    for row, table in _corpus_tables(workspaces) if missing else ():
        if missing.get(row.name) == row:
            with suppress(CodeFilterError):  # `forget --delete` removes tables.
                sketches[row.name] = Sketch.of(filter(None, (file["text"] for file in read_rows(table, ["text"]))))
                del missing[row.name]
        if not missing:
            break
    # The archive outlasts `dvc gc`, but it holds only the files that tasks were drawn from.
    for name in missing:
        sha = provenance.data["tasks"].get(f"{name}.parquet")
        for path in (workspace.archive / sha for workspace in workspaces if sha):
            with suppress(CodeFilterError):
                sketches[name] = Sketch.of({task.prefix + task.target + task.suffix for task in read_tasks(path)})
    return TrainingSketches(sketches, sorted(missing))


def _corpus_tables(workspaces: Sequence[Workspace]) -> Iterator[tuple[Repository, Path]]:
    """Each repository's entry and table: in the current corpus, and then in every earlier one that DVC has kept."""
    for workspace in workspaces:
        if workspace.corpus.is_dir():
            for repository in Corpus(workspace.corpus).repositories():
                yield repository, workspace.corpus / "files" / f"{repository.name}.parquet"
        with suppress(CodeFilterError):
            for files in cached_folders(workspace):
                for row in read_rows(files[INDEX]) if INDEX in files and files[INDEX].is_file() else ():
                    # The snapshots' folder has the same layout, but its repositories have no split yet.
                    if "split" in row and (table := files.get(f"files/{row['name']}.parquet")):
                        yield Repository(**row), table
