"""Gates: named Great Expectations checks, and the verdict that lets later stages run or blocks them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from codefilter.data_docs import write_data_docs
from codefilter.errors import BlockedError
from codefilter.runtime.progress import say
from codefilter.verdicts import Check, Verdict
from codefilter.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd
    from great_expectations.expectations import Expectation


@dataclass(frozen=True)
class Validated(Check):
    """A check with Great Expectations' own result, for the Data Docs."""

    result: Any = field(default=None, compare=False, repr=False)


def expect(table: "pd.DataFrame", expectations: Mapping[str, "Expectation"]) -> list[Check]:
    """Validate `table`. A row-by-row expectation observes its count of offending rows, which must be 0."""
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("gate").add_dataframe_asset("table")
    batch = asset.add_batch_definition_whole_dataframe("whole").get_batch({"dataframe": table})
    checks: list[Check] = []
    for name, expectation in expectations.items():
        outcome: Any = batch.validate(expectation)
        observed, minimum = outcome.result.get("observed_value"), getattr(expectation, "min_value", None)
        maximum = getattr(expectation, "threshold", getattr(expectation, "max_value", None))
        if "unexpected_count" in outcome.result:
            observed, minimum, maximum = outcome.result["unexpected_count"], None, 0.0
        # A range expectation passes on an empty or all-NaN column, and a gate must not.
        observed = None if observed is None or math.isnan(observed) else float(observed)
        if "observed_value" in outcome.result:  # The Data Docs cannot show one of NumPy's numbers.
            outcome.result["observed_value"] = observed and round(observed, 4)
        outcome.success = bool(outcome.success) and observed is not None
        check = Validated(name, outcome.success, observed, minimum, maximum, outcome)
        outcome.expectation_config.description = check.requirement
        checks.append(check)
    return checks


def conclude(workspace: Workspace, gate: str, checks: list[Check], **details: Any) -> None:
    """Write the gate's verdict, with `details` as its further fields. A failed check raises `BlockedError`.

    A blocking verdict is kept outside DVC's outputs, where the flow finds it after DVC has hidden the exit status.
    """
    failures, page = [str(check) for check in checks if not check.passed], workspace.data_docs / f"{gate}.html"
    write_data_docs(page, gate, [check.result for check in checks if isinstance(check, Validated)])
    checks = [Check(*(getattr(check, column.name) for column in fields(Check))) for check in checks]
    verdict = Verdict(gate=gate, passed=not failures, failures=failures, checks=checks, **details)
    if failures:
        verdict.write(workspace.verdicts / f"{gate}.json")
        raise BlockedError(
            "\n  ".join([f"Blocked by the {gate} gate; nothing was trained.", *failures, f"Data Docs: {page}"])
        )
    (workspace.verdicts / f"{gate}.json").unlink(missing_ok=True)
    verdict.write(workspace.gates / f"{gate}.json")
    say(f"The {gate} gate passed its {len(checks)} checks." if len(checks) > 1 else f"The {gate} gate passed.")


def pass_report(workspace: Workspace, gate: str) -> Verdict:
    return Verdict.read(workspace.gates / f"{gate}.json")
