"""Each line's last selection. While the filter is busy, it serves the line's next keystrokes."""

from collections import OrderedDict
from dataclasses import replace

from codefilter.filtering.loop import Selection
from codefilter.serving.context import ContextResult
from codefilter.serving.egress_guard import ClearedRequest
from codefilter.serving.releases import Release

MAX_LINES = 1024


class RecentSelections:
    def __init__(self) -> None:
        self._results: OrderedDict[int, ContextResult] = OrderedDict()

    def remember(self, line: int, result: ContextResult) -> None:
        if result.selection.outcome != "fallback":
            self._results.pop(line, None)
            self._results[line] = replace(result, cursor=replace(result.cursor, prefix="", suffix=""))
            if len(self._results) > MAX_LINES:
                self._results.popitem(last=False)

    def reused(self, line: int, request: ClearedRequest) -> ContextResult | None:
        if (earlier := self._results.get(line)) is None:
            return None
        cursor = replace(earlier.cursor, prefix=request.prefix, suffix=request.suffix)
        selection = replace(earlier.selection, timings=Selection().timings)
        return replace(earlier, cursor=cursor, selection=selection, is_reused=True)


def line_of(release: Release, request: ClearedRequest) -> int:
    """A hash of all that a selection depends on, but for the cursor's own line. Any saved change gives another."""
    files = tuple(release.indexes[name].snapshot.contents.revision for name in request.repositories)
    text = request.prefix.rpartition("\n")[0], request.suffix.partition("\n")[2], request.path, request.snippets
    return hash((release.version, request.repositories, files, text, request.retrieves, request.has_partial_paths))
