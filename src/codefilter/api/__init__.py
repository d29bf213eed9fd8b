"""Each command as a function. Mistakes raise `codefilter.errors.CodeFilterError`, whose text is the command's message.

Heavy libraries are imported inside the functions that need them, so that every command starts quickly.
"""

from codefilter.api.auditing import card, forget, trace, verify
from codefilter.api.completing import complete, retrieve, select
from codefilter.api.evaluating import evaluate, metrics
from codefilter.api.inspecting import dedup, score
from codefilter.api.releasing import compare, models, promote, rollback
from codefilter.api.retraining import agree, retrain, schedule
from codefilter.api.running import RunResult, init, run, ui
from codefilter.api.serving import serve
from codefilter.runtime import proxies, telemetry

__all__ = [
    "RunResult", "agree", "card", "compare", "complete", "dedup", "evaluate", "forget", "init", "metrics", "models",
    "promote", "retrain", "retrieve", "rollback", "run", "schedule", "score", "select", "serve", "trace", "ui",
    "verify",
]  # fmt: skip

telemetry.switch_off()
proxies.normalize_environment()
