"""The files that `dvc metrics` and `dvc plots` read."""

import csv
import io
import json
from pathlib import Path

from codefilter.bundle import summary_tables
from codefilter.bundle.bundle import Bundle
from codefilter.bundle.evaluation import Evaluation
from codefilter.bundle.key_figures import HEADLINE, key_figures
from codefilter.retrieval.chunks import POLARITIES
from codefilter.runtime.storage import write_text
from codefilter.workspace import Workspace


def write_metrics_and_plots(workspace: Workspace, evaluation: Evaluation, bundle: Bundle) -> None:
    figures = key_figures(evaluation, bundle)
    headline = {name: round(figures[name], 1) for name in HEADLINE if name in figures}
    write_text(workspace.metrics, json.dumps(headline, indent=2) + "\n")  # A format version would be one more column.
    groups = summary_tables.share_rows(bundle.provenance.gates["quality"].shares)
    shares = [{"labels": f"{row['labels']} {kind}", "share": row[kind]} for row in groups for kind in POLARITIES]
    _write_csv(workspace.plots / "label_shares.csv", shares)
    _write_csv(
        workspace.plots / "calibration.csv", summary_tables.reliability_rows(bundle.calibration, evaluation.judge)
    )
    _write_csv(workspace.plots / "quality_against_tokens.csv", summary_tables.arm_rows(evaluation))


def _write_csv(path: Path, rows: summary_tables.Rows) -> None:
    writer = csv.DictWriter(text := io.StringIO(), rows[0] if rows else (), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_text(path, text.getvalue())
