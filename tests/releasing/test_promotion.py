import shutil

import numpy as np
import pytest
from support.services import registry_of
from support.workspaces import run_stages
from typer.testing import CliRunner

from codefilter import api
from codefilter.bundle.evaluation import Estimate
from codefilter.cli.releasing import commands
from codefilter.corpus.splits import read_splits, write_splits
from codefilter.errors import InputError
from codefilter.params.file import update_params
from codefilter.releasing.margins import within_margin

# Thirty tasks can show only gross differences, and a test must not depend on the machine's load.
WIDE = [
    f"promote.{name}" for name in ("exact_match=40", "positive_precision=60", "negative_recall=100", "latency=1000")
]


def verdicts(result):
    return {check["name"]: check["verdict"] for check in result["checks"]}


@pytest.mark.parametrize(
    ("value", "low", "high", "verdict", "needed"),
    [
        (2, -1, 5, "pass", None),
        (1, -5, 7, "unsure", 1837),
        (-3, -9, 3, "fail", None),
        (None, None, None, "unsure", None),
    ],
)
def test_a_margin_needs_the_whole_interval(value, low, high, verdict, needed):
    check = within_margin("", Estimate(value, low, high, 100), -1, tasks=100)
    assert (check.verdict, check.tasks_needed) == (verdict, needed)
    if value is not None:
        mirrored = Estimate(-value, -high, -low, 100)
        assert within_margin("", mirrored, 1, 100, higher_is_better=False).verdict == verdict


def test_the_number_of_tasks_that_is_asked_for_settles_it_four_times_in_five():
    rng, wins, losses = np.random.default_rng(0), 0.05, 0.04

    def check(gains):
        error = 1.96 * gains.std() / len(gains) ** 0.5
        return within_margin("", Estimate(gains.mean(), gains.mean() - error, gains.mean() + error, 0), -1, len(gains))

    needed = check(np.repeat([100, -100, 0], [10, 8, 182])).tasks_needed
    reruns = (rng.choice([100, -100, 0], needed, p=[wins, losses, 1 - wins - losses]) for _ in range(400))
    assert 0.74 < np.mean([check(gains).verdict == "pass" for gains in reruns]) < 0.86


def test_a_first_model_faces_both_baselines_and_a_dry_run_moves_nothing(workspace):
    strict = api.promote("2", dry_run=True)
    assert not strict["accepted"]
    assert {"exact match against no retrieval", "exact match against truncation at equal tokens"} < set(
        verdicts(strict)
    )
    assert api.promote("2", dry_run=True, settings=WIDE)["accepted"]
    assert api.models()["moves"] == []


def test_a_worse_challenger_is_refused_unless_overridden_with_a_reason(workspace):
    assert api.promote("2", settings=WIDE)["promoted"]
    refused = api.promote()
    assert (refused["promoted"], verdicts(refused)["positive precision"], verdicts(refused)["cross-file tokens"]) == (
        False,
        "fail",
        "pass",
    )
    with pytest.raises(InputError, match="reason"):
        api.promote(override=" ")
    assert api.promote(override="a drill")["promoted"]
    entry = api.models()["moves"][-1]
    assert (entry["source"], entry["target"], entry["overridden"], entry["reason"]) == (2, 3, True, "a drill")
    assert entry["evidence"]["tasks"] == 30 and verdicts(entry)["positive precision"] == "fail"


def test_compare_weighs_any_two_versions_as_promote_would_and_moves_nothing(workspace):
    before, compared = api.models(), api.compare("3", "2", settings=WIDE)
    assert (compared["version"], compared["against"], compared["accepted"]) == (3, 2, False)
    printed = CliRunner().invoke(commands, ["compare", "challenger", "2"])
    assert (printed.exit_code, "version 3 could not replace version 2" in printed.output) == (0, True)
    assert api.models() == before
    api.promote("2", settings=WIDE)
    assert verdicts(api.promote(dry_run=True, settings=WIDE)) == verdicts(compared)
    with pytest.raises(InputError, match="Both name version 2"):
        api.compare("2")


def test_a_damaged_version_cannot_be_forced_through(workspace):
    with registry_of(workspace) as registry:
        (registry.bundle_folder(registry.numbered(2)) / "light/heads.json").write_text("{}")
    result = api.promote("2", override="please")
    assert (result["promoted"], verdicts(result)) == (False, {"the bundle verifies": "fail"})


def test_a_test_repository_that_was_trained_on_is_refused(workspace):
    splits = read_splits(workspace.splits)
    name = min(name for name, split in splits.assignments.items() if split == "train")
    splits.assignments[name] = "test"
    write_splits(workspace.splits, splits)
    run_stages(workspace, "leakage", "label")
    [leak] = [check for check in api.promote("2", settings=WIDE)["checks"] if check["verdict"] == "fail"]
    assert (leak["name"], leak["detail"]) == ("no test repository in training data", name)


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_unit_tests_are_a_check_where_there_are_any(workspace):
    functions = ["sample.kinds={line: 0, api: 0, chunk: 0, function: 1}", "sample.max_target_tokens=120"]
    update_params(workspace.params, [*functions, "sample.tasks={train: 1, validation: 1, test: 4}"])
    run_stages(workspace, "sample", "label")
    name = min(name for name, split in read_splits(workspace.splits).assignments.items() if split == "test")
    command = f"promote.test_commands={{{name}: sh -c '! grep -rq NotImplementedError .'}}"
    checks = {check["name"]: check for check in api.promote("2", dry_run=True, settings=[command])["checks"]}
    passed = checks["unit tests passed against no retrieval"]
    assert (passed["verdict"], passed["difference"]["n"]) == ("unsure", 2)
