"""Each line's last selection. While the filter is busy, it serves the line's next keystrokes."""

import time
from collections import OrderedDict
from dataclasses import replace

from codefilter.filtering.loop import Selection
from codefilter.serving.context import ContextResult
from codefilter.serving.egress_guard import ClearedRequest
from codefilter.serving.releases import Release

MAX_LINES, MAX_SECONDS, MAX_TYPED_CHARACTERS = 256, 30, 400


class RecentSelections:
    def __init__(self) -> None:
        self._results: OrderedDict[int, tuple[ContextResult, str, float]] = OrderedDict()

    def remember(self, line: int, request: ClearedRequest, result: ContextResult) -> None:
        """A caller that brings all its own candidates is no editor, and always gets a fresh answer."""
        if request.retrieves and result.selection.outcome != "fallback":
            self._results.pop(line, None)
            without_text = replace(result, cursor=replace(result.cursor, prefix="", suffix=""))
            self._results[line] = without_text, _typed(request), time.monotonic()
            if len(self._results) > MAX_LINES:
                self._results.popitem(last=False)

    def reused(self, line: int, request: ClearedRequest) -> ContextResult | None:
        if line not in self._results:
            return None
        (earlier, typed_then, made), typed = self._results[line], _typed(request)
        if time.monotonic() - made > MAX_SECONDS or not (typed.startswith(typed_then) or typed_then.startswith(typed)):
            return None
        cursor = replace(earlier.cursor, prefix=request.prefix, suffix=request.suffix)
        selection = replace(earlier.selection, timings=Selection().timings)
        return replace(earlier, cursor=cursor, selection=selection, is_reused=True)


def _typed(request: ClearedRequest) -> str:
    return request.prefix.rpartition("\n")[2][:MAX_TYPED_CHARACTERS]


def line_of(release: Release, request: ClearedRequest) -> int:
    """A hash of all that a selection depends on, but for the cursor's own line. Any saved change gives another."""
    files = tuple(release.indexes[name].snapshot.contents.revision for name in request.repositories)
    text = request.prefix.rpartition("\n")[0], request.suffix.partition("\n")[2], request.path, request.snippets
    return hash((release.version, request.repositories, files, text, request.retrieves, request.has_partial_paths))
