"""Each command as a function. Mistakes raise `codefilter.errors.CodeFilterError`, whose text is the command's message.

Heavy libraries are imported inside the functions that need them, so that every command starts quickly.
"""

from codefilter import telemetry
from codefilter.api.completing import complete, retrieve, select
from codefilter.api.inspecting import dedup, score
from codefilter.api.running import RunResult, init, run, ui

__all__ = ["RunResult", "complete", "dedup", "init", "retrieve", "run", "score", "select", "ui"]

telemetry.switch_off()
