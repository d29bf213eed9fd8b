"""While a user types what was just suggested, the rest of that suggestion is the answer."""

import time
from collections import OrderedDict
from dataclasses import dataclass, replace

from codefilter.generators.interface import Completion
from codefilter.serving.backends import Delta
from codefilter.serving.context import ContextResult
from codefilter.serving.releases import Release
from codefilter.serving.requests import CompletionLimits, EditorRequest

MAX_SUGGESTIONS = 128
MAX_AGE_SECONDS = 60
ANCHOR_CHARACTERS = 300  # An editor's window slides as the user types, so only the prefix's end is compared.


@dataclass(frozen=True)
class _Suggestion:
    anchor: str
    completion: Completion
    result: ContextResult
    made: float


class TypeThroughCache:
    """The last completion at each place. Use it from the event loop alone."""

    def __init__(self) -> None:
        self._suggestions: OrderedDict[int, _Suggestion] = OrderedDict()

    def remember(self, place: int, prefix: str, completion: Completion, result: ContextResult) -> None:
        self._suggestions[place] = _Suggestion(prefix[-ANCHOR_CHARACTERS:], completion, result, time.monotonic())
        self._suggestions.move_to_end(place)
        if len(self._suggestions) > MAX_SUGGESTIONS:
            self._suggestions.popitem(last=False)

    def rest(self, place: int, prefix: str) -> tuple[ContextResult, Delta] | None:
        """What is left of the last completion here, if `prefix` has grown by a start of it."""
        last = self._suggestions.get(place)
        if last is None or time.monotonic() - last.made > MAX_AGE_SECONDS:
            return None
        text = last.completion.text
        for typed in range(1, len(text.rstrip())):
            if prefix[-ANCHOR_CHARACTERS - typed :] == last.anchor + text[:typed]:
                return last.result, Delta(
                    text[typed:], Completion(text[typed:], 0, last.completion.finish_reason, 0, 0)
                )
        return None


def place_of(release: Release, request: EditorRequest, limits: CompletionLimits, is_filtering: bool) -> int:
    """A hash of all but the prefix that a completion depends on. Any saved file or new rule makes it another."""
    folders = tuple(release.indexes[name].snapshot.contents.revision for name in request.repositories)
    return hash((release.version, is_filtering, folders, limits, replace(request, prefix="")))
