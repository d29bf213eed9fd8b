"""Stage `evaluate`: the bundle in, its figures, predictions and report out."""

from dataclasses import asdict

from codefilter.bundle.bundle import Bundle
from codefilter.cache import open_cache
from codefilter.corpus.store import Corpus
from codefilter.evaluation.evaluate import evaluate
from codefilter.evaluation.report import render_report
from codefilter.evaluation.summary import PREDICTIONS
from codefilter.evaluation.trials import time_retrieval
from codefilter.generators.identity import ModelIdentity
from codefilter.labeling.tables import read_examples
from codefilter.params.schema import Params
from codefilter.storage import write_json, write_table, write_text
from codefilter.workspace import Workspace


def run(workspace: Workspace, params: Params) -> None:
    bundle, generator = Bundle.open(workspace.bundle), ModelIdentity.read(workspace.resolved_generator)
    examples = list(read_examples(workspace, params.evaluate.split))
    seconds = time_retrieval(Corpus(workspace.corpus), examples, bundle.manifest.retrieve)
    with open_cache(workspace.results) as cache:
        evaluation = evaluate(examples, bundle, generator, params.evaluate, params.runtime, cache, seconds)
    evaluation.summary["split"] = params.evaluate.split
    write_table(workspace.predictions, PREDICTIONS, map(asdict, evaluation.predictions))
    write_json(workspace.evaluation, evaluation.summary)
    write_text(workspace.report, render_report(evaluation, examples, bundle))
