"""Stage `evaluate`: the bundle in, its figures, predictions and report out."""

from dataclasses import asdict

from codefilter.bundle.bundle import Bundle
from codefilter.corpus.store import Corpus
from codefilter.evaluation.evaluate import evaluate
from codefilter.evaluation.report import render_report
from codefilter.evaluation.summary import PREDICTIONS
from codefilter.evaluation.trials import retrieve_all
from codefilter.generators.identity import ModelIdentity
from codefilter.labeling.tables import SKIPPED, read_examples
from codefilter.params.schema import Params, RetrieveParams
from codefilter.runtime.cache import open_cache
from codefilter.runtime.storage import read_json, write_json, write_table, write_text
from codefilter.workspace import Workspace


def run(workspace: Workspace, params: Params) -> None:
    bundle, generator = Bundle.open(workspace.bundle), ModelIdentity.read(workspace.resolved_generator)
    examples = list(read_examples(workspace, params.evaluate.split))
    corpus, retrieve = Corpus(workspace.corpus), bundle.manifest.retrieve
    _, seconds = retrieve_all(corpus, examples, retrieve)
    jaccard = retrieve_all(corpus, examples, RetrieveParams())[0] if retrieve.retriever != "jaccard" else None
    with open_cache(workspace.results) as cache:
        evaluation = evaluate(examples, bundle, generator, params, cache, seconds, jaccard)
    tested = {example.task.repository for example in examples}
    skipped = [own for own in read_json(workspace.labels / SKIPPED)["skipped"] if own["repository"] in tested]
    evaluation.summary.update(split=params.evaluate.split, skipped_tasks=len(skipped))
    write_table(workspace.predictions, PREDICTIONS, map(asdict, evaluation.predictions))
    write_json(workspace.evaluation, evaluation.summary)
    write_text(workspace.report, render_report(evaluation, examples, bundle))
