"""Stage `quality`, a gate: labels that are skewed, too few or broken go no further."""

from codefilter import gates
from codefilter.labeling.quality import COLUMNS, check_labels, label_shares
from codefilter.labeling.tables import LABELS, read_columns
from codefilter.params.schema import Params
from codefilter.runtime.progress import say
from codefilter.runtime.storage import digest, folder_digests
from codefilter.workspace import Workspace


def run(workspace: Workspace, params: Params) -> None:
    labels = read_columns(workspace.labels, LABELS, COLUMNS).to_pandas()
    shares = label_shares(labels)
    for title, group in (("Labels", shares["all"]), ("Unrelated chunks (the noise floor)", shares["placebo"])):
        if group.n:
            say(f"{title}: {group.pos:.0%} pos, {group.neg:.0%} neg, {group.neu:.0%} neu, of {group.n:,}.")
    checks = check_labels(labels, params.quality)
    gates.conclude(workspace, "quality", checks, shares=shares, labels=digest(folder_digests(workspace.labels)))
