"""A completion while it is being written: where it ends, and how much of it can already be shown."""

import re
from time import monotonic

from codefilter.generators.insertion import with_line_ends_of, without_overlap
from codefilter.languages import normalize_newlines
from codefilter.serving.question import Limits, Question

TRAILING_BLANK_LINES = re.compile(r"\r?\n\s*\Z")


class Draft:
    """What `settled` gives is always the start of what `final` will, so a stream equals the plain reply.

    A model that does not `infill` has not seen the suffix. It is stopped where it starts to write that again.
    """

    def __init__(self, question: Question, limits: Limits, infills: bool) -> None:
        self._limits, self._stops = limits, [normalize_newlines(stop) for stop in limits.stops if stop]
        self._line_end = "\r\n" if "\r\n" in question.prefix or "\r\n" in question.suffix else "\n"
        self._suffix = normalize_newlines(question.suffix)
        has_rest = bool(self._suffix.partition("\n")[0].strip())
        self._before_line = has_rest and question.prefix[-1:] in ("", "\n")
        self._inside_line = has_rest and not self._before_line
        self._one_line = self._inside_line and not infills
        following = (line.rstrip() for line in self._suffix.split("\n") if line.strip())
        self._next_line = "" if infills else next(following, "")
        self._started: float | None = None
        self._lines_in_time: int | None = None

    def settled(self, text: str) -> tuple[str, bool]:
        """Of the model's text so far, what no later token can change; and whether to stop."""
        self._started = self._started or monotonic()
        if self._limits.seconds is None or monotonic() - self._started <= self._limits.seconds:
            self._lines_in_time = text.count("\n") + 1
        fitted, ended = self._fitted(text, finished=False)
        if not ended:
            above, _, last = fitted.rpartition("\n")
            is_new_line = "\n" in fitted or self._before_line
            may_be_next = is_new_line and self._next_line and self._next_line.startswith(last.rstrip())
            fitted = TRAILING_BLANK_LINES.sub("", above if may_be_next else fitted).removesuffix("\r")
            fitted = fitted if fitted.strip() else ""
        return "" if self._inside_line else with_line_ends_of(self._line_end, fitted), ended

    def final(self, text: str) -> str:
        fitted, _ = self._fitted(text, finished=True)
        return with_line_ends_of(self._line_end, without_overlap(fitted, self._suffix) if self._inside_line else fitted)

    def _fitted(self, text: str, finished: bool) -> tuple[str, bool]:
        stopped = [at for stop in self._stops if (at := text.find(stop)) >= 0]
        if stopped:
            text = text[: min(stopped)]
        elif not finished:
            begun = (size for stop in self._stops for size in range(1, len(stop)) if text.endswith(stop[:size]))
            text = text[: len(text) - max(begun, default=0)]
        lines = text.split("\n")
        for number, line in enumerate(lines):
            if self._ends_before(number, line, is_whole=finished or bool(stopped) or number + 1 < len(lines)):
                kept = TRAILING_BLANK_LINES.sub("", "\n".join([*lines[:number], ""]))
                return kept + "\n" * bool(self._before_line and kept), True
        return text, bool(stopped)

    def _ends_before(self, number: int, line: str, is_whole: bool) -> bool:
        if is_whole and self._next_line and line.rstrip() == self._next_line and (number or self._before_line):
            return True
        is_late = self._lines_in_time is not None and number >= self._lines_in_time
        is_outside = bool(line.strip()) and len(line) - len(line.lstrip()) < self._limits.indent
        return number > 0 and (self._one_line or is_late or is_outside)
