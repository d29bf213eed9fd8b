import pytest
from serving.rig import keeping, resealed
from support.workspaces import copy_of, run_stages

from codefilter.runtime.storage import write_json


@pytest.mark.parametrize(
    ("changes", "ending"),
    [
        (keeping(1), "better than the champion, version 4"),
        ({"languages": ["go"]}, "the champion, version 4, could not be judged on these tasks."),
    ],
    ids=["it keeps nothing", "it knows another language"],
)
def test_the_report_answers_for_the_champion_too(default, tmp_path, changes, ending):
    workspace = copy_of(default, tmp_path / "w")
    champion = resealed(default.bundle, tmp_path / "champion", **changes)
    write_json(workspace.champion, {"version": 4, "folder": str(champion.folder)})
    assert ending in run_stages(workspace, "evaluate").report.read_text()
    assert workspace.evaluation.read_bytes().count(b"champion") == 0
