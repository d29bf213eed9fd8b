"""Stage `retrieve`: tasks in, their candidates and control chunks out."""

from codefilter.corpus.store import Corpus
from codefilter.generators.identity import ModelIdentity
from codefilter.labeling.candidates import RetrievalShard, candidate_rows
from codefilter.labeling.tables import CANDIDATES, tables
from codefilter.params.schema import Params
from codefilter.pipeline.resolved import with_resolved_retriever
from codefilter.runtime.parallel import map_shards
from codefilter.runtime.progress import say, track
from codefilter.runtime.storage import write_table
from codefilter.tasks.task import read_tasks
from codefilter.workspace import Workspace


def run(workspace: Workspace, params: Params) -> None:
    params = with_resolved_retriever(workspace, params)
    corpus, paths = Corpus(workspace.corpus), tables(workspace.tasks)
    renderer = ModelIdentity.read(workspace.resolved_generator).renderer(params.prompt)
    settings = (params.retrieve, params.controls, renderer)
    shards = (RetrievalShard(corpus.files(path.stem), read_tasks(path), *settings) for path in paths)
    results = map_shards(candidate_rows, shards, params.runtime.workers)
    candidates = 0
    for rows, path in zip(track(results, "Retrieving", len(paths)), paths, strict=True):
        write_table(workspace.candidates / path.name, CANDIDATES, rows)
        candidates += sum(row["role"] == "candidate" for row in rows)
    say(f"Candidates: {candidates:,}.")
