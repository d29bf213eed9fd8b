"""A gate's Data Docs: Great Expectations' own page of its results, made to open offline."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from codefilter.runtime.storage import write_text

# The page asks other hosts for its scripts, styles, fonts and logo. Its tables read well without them.
_OUTSIDE = re.compile(
    r"<script\b.*?</script>|<style\b.*?</style>|<link\b[^>]*>|<img\b[^>]*>|<nav\b.*?</nav>"
    r"|<footer\b.*?</footer>| href=\S+?(?=[ >])",
    re.DOTALL,
)
_HEAD = """<head>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1d232b; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; width: 100%; margin-bottom: 1.5rem; }
th, td { padding: .3rem .6rem; text-align: left; border-bottom: 1px solid #dde1e6; }
.modal, .collapse, .d-none, .sticky, [data-toggle="collapse"] { display: none; }
.text-success::before { content: "passed"; color: #1b7f5c; font-style: normal; }
.text-danger::before { content: "FAILED"; color: #c8492f; font-style: normal; font-weight: 700; }
</style>"""


def write_data_docs(path: Path, gate: str, results: Sequence[Any]) -> None:
    """`results` are of expectations on counts, shares and scores, so the page holds no source text."""
    from great_expectations import RunIdentifier, __version__
    from great_expectations.core import ExpectationSuiteValidationResult
    from great_expectations.render.renderer import ValidationResultsPageRenderer
    from great_expectations.render.view import DefaultJinjaPageView

    passed = sum(bool(result.success) for result in results)
    statistics = {
        "evaluated_expectations": len(results),
        "successful_expectations": passed,
        "unsuccessful_expectations": len(results) - passed,
        "success_percent": 100 * passed / max(len(results), 1),
    }
    meta = {"run_id": RunIdentifier(gate, datetime.now(UTC)), "great_expectations_version": __version__}
    meta |= {"expectation_suite_name": f"The {gate} gate", "batch_spec": {}, "batch_markers": {}}
    suite = ExpectationSuiteValidationResult(
        passed == len(results), list(results), f"The {gate} gate", statistics=statistics, meta=meta
    )
    page = DefaultJinjaPageView().render(ValidationResultsPageRenderer().render(suite))
    write_text(path, _OUTSIDE.sub("", page).replace("<head>", _HEAD, 1))
