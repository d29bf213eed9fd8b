"""Stage `evaluate`: the bundle in, its figures, predictions and report out."""

from dataclasses import asdict, replace

from codefilter.bundle.bundle import Bundle
from codefilter.corpus.store import Corpus
from codefilter.evaluation.champion import against_champion
from codefilter.evaluation.dvc_files import write_metrics_and_plots
from codefilter.evaluation.evaluate import evaluate
from codefilter.evaluation.inference import retrieve_all
from codefilter.evaluation.report import draw_charts, render_report
from codefilter.evaluation.summary import PREDICTIONS
from codefilter.generators.identity import ModelIdentity
from codefilter.installation import STARTER_FOLDER
from codefilter.labeling.tables import SKIPPED, read_examples
from codefilter.params.schema import Params, RetrieveParams
from codefilter.runtime.cache import open_cache
from codefilter.runtime.storage import read_json, replacing_folder, write_table, write_text
from codefilter.workspace import Workspace


def run(workspace: Workspace, params: Params) -> None:
    bundle, generator = Bundle.open(workspace.bundle), ModelIdentity.read(workspace.resolved_generator)
    examples = list(read_examples(workspace, params.evaluate.split))
    files, retrieve = Corpus(workspace.corpus).files, bundle.manifest.retrieve
    _, seconds = retrieve_all(files, examples, retrieve, bundle.renderer.window)
    jaccard = None if bundle.manifest.has_paper_candidates else retrieve_all(files, examples, RetrieveParams())[0]
    with open_cache(workspace.results) as cache:
        result = evaluate(
            examples, bundle, generator, params, cache, seconds, jaccard, starter=Bundle.open(STARTER_FOLDER)
        )
        champion = against_champion(workspace, bundle, result.predictions, generator, params, cache)
    tested = {example.task.repository for example in examples}
    skipped = sum(entry["repository"] in tested for entry in read_json(workspace.labels / SKIPPED)["skipped"])
    summary = result.summary.model_copy(update={"split": params.evaluate.split, "skipped_tasks": skipped})
    write_table(workspace.predictions, PREDICTIONS, map(asdict, result.predictions))
    summary.write(workspace.evaluation)
    write_metrics_and_plots(workspace, summary, bundle)
    images = draw_charts(summary, bundle)
    with replacing_folder(workspace.charts) as draft:
        for name, image in images.items():
            (draft / f"{name}.png").write_bytes(image)
    write_text(workspace.report, render_report(replace(result, summary=summary), examples, bundle, images, champion))
