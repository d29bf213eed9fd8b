"""Stage `leakage`, a gate: the corpus without its overlaps, and a check that none is left."""

from codefilter import gates
from codefilter.corpus.audit import audit_corpus
from codefilter.corpus.benchmarks import BenchmarkIndex
from codefilter.corpus.dedup import read_duplicates
from codefilter.corpus.leakage import build_corpus
from codefilter.corpus.shards import workers_for
from codefilter.corpus.splits import read_splits
from codefilter.corpus.store import Corpus, Snapshots
from codefilter.params.schema import SPLITS, Params
from codefilter.runtime.progress import say
from codefilter.runtime.storage import read_json, replacing_folder
from codefilter.workspace import Workspace


def run(workspace: Workspace, params: Params) -> None:
    snapshots, splits = Snapshots(workspace.snapshots), read_splits(workspace.splits)
    similarity = params.dedup.file_similarity
    paths = [workspace.root / entry["path"] for entry in read_json(workspace.resolved_benchmarks)["benchmarks"]]
    benchmarks = BenchmarkIndex(paths, similarity)
    workers = workers_for(sum(snapshot.characters for snapshot in snapshots.repositories()), params.runtime.workers)
    wanted = [split for split in SPLITS if splits.shares.get(split)]
    with replacing_folder(workspace.corpus) as draft:
        corpus = Corpus(draft)
        removed = build_corpus(snapshots, read_duplicates(workspace.duplicates), splits, benchmarks, corpus)
        say(f"Files removed: {', '.join(f'{count:,} ({kind})' for kind, count in removed.items() if count) or 'none'}.")
        checks = audit_corpus(corpus, benchmarks, similarity, wanted, workers, workspace.cache)
        passages = len(benchmarks.locations)
        # This is inside the block, so that a blocked corpus never replaces the last one.
        gates.conclude(workspace, "leakage", checks, removed_files=removed, benchmark_passages=passages)
