"""Stage `quality`, a gate: labels that are skewed, too few or broken go no further."""

from codefilter import gates
from codefilter.labeling.quality import COLUMNS, check_labels, describe_labels
from codefilter.labeling.tables import LABELS, read_columns
from codefilter.params.schema import Params
from codefilter.runtime.progress import say
from codefilter.runtime.storage import digest, folder_digests
from codefilter.workspace import Workspace


def run(workspace: Workspace, params: Params) -> None:
    labels = read_columns(workspace.labels, LABELS, COLUMNS).to_pandas()
    shares = describe_labels(labels)
    for name, group in (("Labels", "all"), ("Unrelated chunks (the noise floor)", "placebo")):
        if (own := shares[group])["n"]:
            say(f"{name}: {own['pos']:.0%} pos, {own['neg']:.0%} neg, {own['neu']:.0%} neu, of {own['n']:,}.")
    findings = {"shares": shares, "labels": digest(folder_digests(workspace.labels))}
    gates.conclude(workspace, "quality", check_labels(labels, params.quality), findings)
