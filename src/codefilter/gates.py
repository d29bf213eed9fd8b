"""Gates: named Great Expectations checks, and the verdict that lets later stages run or blocks them."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from codefilter.errors import BlockedError
from codefilter.runtime.progress import say
from codefilter.runtime.storage import read_json, write_json
from codefilter.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd
    from great_expectations.expectations import Expectation


@dataclass(frozen=True)
class Check:
    """One expectation's result. It holds numbers only, since it goes to the tracker."""

    name: str
    passed: bool
    observed: float | None
    minimum: float | None
    maximum: float | None

    def __str__(self) -> str:
        if self.observed is None:
            return f"{self.name}: nothing to measure"
        if self.minimum is not None and self.observed < self.minimum:
            gap = f", {self.minimum - self.observed:.3g} below the minimum of {self.minimum:.3g}"
        elif self.maximum is not None and self.observed > self.maximum:
            gap = f", {self.observed - self.maximum:.3g} above the maximum of {self.maximum:.3g}"
        else:
            gap = ""
        return f"{self.name} is {self.observed:.3g}{gap}"


def expect(table: "pd.DataFrame", expectations: Mapping[str, "Expectation"]) -> list[Check]:
    """Validate `table`. A row-by-row expectation observes its count of offending rows, which must be 0."""
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("gate").add_dataframe_asset("table")
    batch = asset.add_batch_definition_whole_dataframe("whole").get_batch({"dataframe": table})
    checks = []
    maximum: float | None
    for name, expectation in expectations.items():
        outcome = batch.validate(expectation)
        if "unexpected_count" in outcome.result:
            observed, minimum, maximum = outcome.result["unexpected_count"], None, 0.0
        else:
            observed = outcome.result.get("observed_value")
            minimum, maximum = (
                getattr(expectation, "min_value", None),
                getattr(expectation, "max_value", None),
            )
        maximum = getattr(expectation, "threshold", None) if maximum is None else maximum
        # Range expectations pass on an empty or all-NaN column; a gate must not.
        measured = observed is not None and bool(observed == observed)
        passed = bool(outcome.success) and measured
        checks.append(Check(name, passed, float(observed) if measured else None, minimum, maximum))
    return checks


def conclude(workspace: Workspace, gate: str, checks: Iterable[Check], findings: Mapping[str, Any]) -> None:
    """Write the gate's pass report, or raise `BlockedError`.

    A blocking verdict is kept outside DVC's outputs, where the flow finds it after DVC has hidden the exit status.
    """
    checks = list(checks)
    failed = [str(check) for check in checks if not check.passed]
    verdict = {"gate": gate, "passed": not failed, "failures": failed, "checks": list(map(asdict, checks)), **findings}
    if failed:
        write_json(workspace.verdicts / f"{gate}.json", verdict)
        raise BlockedError(blocked_message(verdict))
    (workspace.verdicts / f"{gate}.json").unlink(missing_ok=True)
    write_json(workspace.gates / f"{gate}.json", verdict)
    say(f"The {gate} gate passed its {len(checks)} checks." if len(checks) > 1 else f"The {gate} gate passed.")


def blocked_message(verdict: Mapping[str, Any]) -> str:
    return "\n  ".join([f"Blocked by the {verdict['gate']} gate; nothing was trained.", *verdict["failures"]])


def pass_report(workspace: Workspace, gate: str) -> dict[str, Any]:
    return read_json(workspace.gates / f"{gate}.json")
