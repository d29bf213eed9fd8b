"""Stage `label`: raw scores in, polarities out. It never loads a model."""

import shutil

from codefilter.labeling.impact import label_row
from codefilter.labeling.tables import LABELS, SKIPPED, tables
from codefilter.params.schema import Params
from codefilter.runtime.storage import read_rows, write_table
from codefilter.workspace import Workspace


def run(workspace: Workspace, params: Params) -> None:
    for path in tables(workspace.scores):
        write_table(workspace.labels / path.name, LABELS, (label_row(row, params.label) for row in read_rows(path)))
    shutil.copyfile(workspace.scores / SKIPPED, workspace.labels / SKIPPED)
