"""A completion while it is being written: where it ends, and how much of it can already be shown."""

import re
from collections.abc import Sequence
from time import monotonic

from codefilter.generators.stops import find_stop, partial_stop
from codefilter.languages import normalize_newlines
from codefilter.secrets.masking import SOURCE_MASK
from codefilter.serving.brackets import WINDOW, TypedClosers, indentation
from codefilter.serving.insertion import before_rest_of_line, is_closer_of, mask_spellings, with_line_ends_of
from codefilter.serving.question import Limits, Question
from codefilter.serving.repetition import RepetitionDetector

TRAILING_BLANK_LINES = re.compile(r"\r?\n\s*\Z")
# A shorter start of a mask or a marker is ordinary code, unless the token limit cut it off.
UNFINISHED_MASK = re.compile(r"<...|\W?[A-Z]{4}")

# A step's result: the text that no later token can change, and whether the completion ends there.
Cut = tuple[str, bool]


class CompletionFitter:
    """What `settled` gives is always the start of what `final` will, so a stream equals the plain reply.

    `format_stops` are the generator's special tokens as text. A model that does not `infill` has not seen the suffix.
    """

    def __init__(self, question: Question, limits: Limits, format_stops: Sequence[str], is_fim: bool) -> None:
        self._limits, self._stops = limits, [normalize_newlines(stop) for stop in limits.stops if stop]
        self._line_end = "\r\n" if "\r\n" in question.prefix or "\r\n" in question.suffix else "\n"
        prefix, suffix = normalize_newlines(question.prefix), normalize_newlines(question.suffix)
        self._markers, self._masks = format_stops, mask_spellings(f"{prefix}\n{suffix}")
        self._line_start, self._rest = prefix.rpartition("\n")[2], suffix.partition("\n")[0].rstrip()
        self._closers, self._repetition = TypedClosers(prefix, suffix), RepetitionDetector(self._line_start)
        self._is_fim = is_fim
        # Before a line's first character, whole lines can be inserted, and that line is the next one.
        self._before_line = bool(self._rest) and not self._line_start.strip() and not self._closers.on_line
        self._inside_line = bool(self._rest) and not self._before_line
        self._next_lines = _next_lines(self._line_start + suffix if self._before_line else suffix.partition("\n")[2])
        self._started: float | None = None
        self._lines_in_time: int | None = None

    def fit_partial(self, text: str) -> Cut:
        """Of the model's text so far, what no later token can change; and whether to stop."""
        self._started = self._started or monotonic()
        if self._limits.seconds is None or monotonic() - self._started <= self._limits.seconds:
            self._lines_in_time = text.count("\n") + 1
        fitted, ended = self._fitted(text, finished=False, is_truncated=False)
        fitted = TRAILING_BLANK_LINES.sub("", fitted).removesuffix("\r")
        # How a completion joins the rest of its line is known only at its end.
        return "" if self._rest or not fitted.strip() else with_line_ends_of(self._line_end, fitted), ended

    def fit_final(self, text: str, is_truncated: bool = False) -> str:
        """`is_truncated` says that the token limit ended the text."""
        fitted, _ = self._fitted(text, finished=True, is_truncated=is_truncated)
        return with_line_ends_of(self._line_end, self._joined(fitted, text) if self._rest else fitted)

    def _fitted(self, text: str, finished: bool, is_truncated: bool) -> Cut:
        """Each step reads only what the steps before it have settled."""
        text, at_marker = self._before(self._markers, text, finished, is_truncated)
        text, at_mask = self._before(self._masks, text, finished or at_marker, is_truncated and not at_marker)
        text, at_stop = self._before_stop(text, finished or at_marker or at_mask)
        stopped = at_marker or at_mask or at_stop
        # A mask, like the token limit, leaves a line unfinished that may be a repeat.
        is_truncated, ended = not at_stop and (at_mask or (is_truncated and not at_marker)), False
        for step in (self._before_closer, self._whole_lines, self._repetition.cut):
            text, ends = step(text, finished or stopped or ended, is_truncated and not ended)
            ended = ended or ends
        if ended:
            text = TRAILING_BLANK_LINES.sub("", text) if text.strip() else ""
        return text, stopped or ended

    def _before(self, forbidden: Sequence[str], text: str, finished: bool, is_truncated: bool) -> Cut:
        """It ends before a marker or a mask, also one that began before the cursor or was never finished."""
        head = self._line_start[-len(SOURCE_MASK) :]
        line = head + text
        if (stop := find_stop(line, forbidden, len(head))) is not None:
            return line[len(head) : stop], True
        partial = partial_stop(line, forbidden)
        start = len(line) - len(partial)
        starts_word = partial.startswith("<") or not line[start - 1 : start].isalnum()
        is_suspect = starts_word and (is_truncated or UNFINISHED_MASK.match(partial))
        return line[len(head) : start] if is_suspect or not finished else text, False

    def _before_stop(self, text: str, finished: bool) -> Cut:
        if (stop := find_stop(text, self._stops)) is not None:
            return text[:stop], True
        return text if finished else text.removesuffix(partial_stop(text, self._stops)), False

    def _before_closer(self, text: str, finished: bool, _: bool) -> Cut:
        """Inside a line it ends with the line that holds a typed closer, all of which `_joined` needs."""
        if (closer := self._closers.find(text)) is None:
            # One or two quotes may become the three that end a docstring.
            return text if finished else text.rstrip("\"'*"), False
        if not self._inside_line:
            return text[:closer], True
        line_end = text.find("\n", closer)
        return (text, False) if line_end < 0 else (text[:line_end], True)

    def _whole_lines(self, text: str, finished: bool, is_truncated: bool) -> Cut:
        """It ends before a line that repeats the suffix, or that a limit rules out."""
        lines, filled = text.split("\n"), 0
        for number, line in enumerate(lines):
            repeats = self._repeats(lines, number, finished, is_truncated)
            if repeats is not False or (number > 0 and self._is_past_limit(number, line, filled)):
                return "\n".join([*lines[:number], ""]), repeats is not None
            filled += bool(line.strip())
        return text, False

    def _is_past_limit(self, number: int, line: str, filled: int) -> bool:
        is_late = self._lines_in_time is not None and number >= self._lines_in_time
        is_outside = bool(line.strip()) and len(line) - len(line.lstrip()) < self._limits.indent
        has_enough = self._limits.lines is not None and filled >= self._limits.lines
        # Left to right, a completion inside a line may go on to other lines only to reach a typed closer.
        is_one_line = self._inside_line and not self._is_fim and not self._closers.on_line
        return is_late or is_outside or has_enough or is_one_line

    def _repeats(self, lines: list[str], number: int, finished: bool, is_truncated: bool) -> bool | None:
        """Whether the lines from `number` on start as the suffix's next lines do; None until that is known."""
        if not self._next_lines or self._inside_line or not lines[number].strip():
            return False
        first, is_open = self._next_lines[0], is_truncated or not finished
        # A model may indent again where the cursor already stands after the indentation.
        indents_again = not self._line_start.strip() and indentation(lines[0]) == indentation(first) > 0
        written = [at for at in range(number, len(lines)) if lines[at].strip()][: len(self._next_lines)]
        for at, expected in zip(written, self._next_lines, strict=False):
            line = lines[at] if at or indents_again else self._line_start + lines[0]
            may_become_it = is_open and at == len(lines) - 1 and expected.strip().startswith(line.strip())
            if indentation(line) > indentation(expected) or not (may_become_it or line.strip() == expected.strip()):
                return False
        text = "\n".join(lines[: number + 1])
        if is_closer_of(text, len(text) - len(lines[number].lstrip()), self._closers):
            return False
        is_whole = len(written) == len(self._next_lines) and written[-1] < len(lines) - 1
        return True if finished or is_whole else None

    def _joined(self, fitted: str, text: str) -> str:
        """What goes before the rest of the cursor's line."""
        if self._inside_line:
            if not self._is_fim and self._closers.find(fitted) is None:
                fitted = fitted.partition("\n")[0]
            return before_rest_of_line(fitted, self._rest, self._closers)
        kept = TRAILING_BLANK_LINES.sub("", fitted)
        if not kept.strip():
            return ""
        ends_a_line = text[len(kept) :].startswith(("\n", "\r\n")) or ("\n" in kept and not self._is_fim)
        # A caller that has asked for an end at the line's end gets no line break.
        is_asked = "\n" in self._stops or sum(bool(line.strip()) for line in kept.split("\n")) == self._limits.lines
        if ends_a_line and not is_asked and not kept.endswith(self._rest):
            return kept + "\n" + self._line_start
        return before_rest_of_line(kept, self._rest, self._closers)


def _next_lines(text: str) -> list[str]:
    """The first line that is not blank. A decorator may stand above a new definition too, so it needs its own."""
    lines = []
    for line in filter(str.strip, text[:WINDOW].split("\n")):
        lines.append(line.rstrip())
        if not line.lstrip().startswith("@"):
            break
    return lines
