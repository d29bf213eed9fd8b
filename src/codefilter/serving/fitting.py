"""Post-processing of a completion: where it ends, and how much of it can be streamed already."""

import re
from collections.abc import Sequence
from time import monotonic
from typing import Self

from codefilter.generators.interface import Request
from codefilter.generators.stops import find_stop, partial_stop
from codefilter.languages import normalize_newlines
from codefilter.prompts.renderer import Renderer
from codefilter.secrets.masking import SOURCE_MASK
from codefilter.serving.brackets import TypedClosers, indentation, top_level
from codefilter.serving.insertion import before_rest_of_line, find_overlap, with_line_ends_of
from codefilter.serving.next_line import NextLine
from codefilter.serving.repetition import RepetitionDetector
from codefilter.serving.requests import CompletionLimits

TRAILING_BLANK_LINES = re.compile(r"\r?\n\s*\Z")
# A shorter start of a mask or a marker is ordinary code, unless the token limit cut it off.
UNFINISHED_MASK = re.compile(r"<...|\W?[A-Z]{4}")

# A step's result: the text that no later token can change, and whether the completion ends there.
Cut = tuple[str, bool]


class CompletionFitter:
    """Fits a model's text between a prefix and a suffix. `fit_partial` always gives a start of `fit_final`'s result.

    `markers` are the generator's special tokens as text, and `prompt` is all the text that it read.
    """

    def __init__(
        self, prefix: str, suffix: str, limits: CompletionLimits, markers: Sequence[str], is_fim: bool, prompt: str
    ) -> None:
        self._line_end = "\r\n" if "\r\n" in prefix or "\r\n" in suffix else "\n"
        prefix, suffix = normalize_newlines(prefix), normalize_newlines(suffix)
        self._limits, self._markers, self._is_fim = limits, markers, is_fim
        self._stops = [normalize_newlines(stop) for stop in limits.stops if stop]
        self._masks = _mask_spellings(prompt, f"{prefix}\n{suffix}")
        self._line_start, self._rest = prefix.rpartition("\n")[2], suffix.partition("\n")[0].rstrip()
        self._closers = TypedClosers(prefix, suffix)
        self._repetition = RepetitionDetector(self._line_start)
        # Before a whole line, other lines can be inserted, and that line is the next one.
        is_whole_line = not (self._line_start.strip() or self._closers.on_line or re.match(r"\s*[=:,;]", self._rest))
        self._inside_line = bool(self._rest) and not is_whole_line
        below = self._line_start + suffix if self._rest else suffix
        self._next_line = NextLine("" if self._inside_line else below, self._line_start, self._closers, is_fim)
        self._started: float | None = None
        self._lines_in_time: int | None = None

    @classmethod
    def for_request(
        cls, prefix: str, suffix: str, limits: CompletionLimits, request: Request, renderer: Renderer
    ) -> Self:
        prompt = renderer.tokenizer.decode(request.prompt.ids)
        return cls(prefix, suffix, limits, request.stops, renderer.params.mode == "fim", prompt)

    def fit_partial(self, text: str) -> Cut:
        """The part of the text so far that no later token can change, and whether to stop generating."""
        self._started = self._started or monotonic()
        if self._limits.seconds is None or monotonic() - self._started <= self._limits.seconds:
            self._lines_in_time = text.count("\n") + 1
        fitted, ended = self._fit(text, finished=False, is_truncated=False)
        fitted = TRAILING_BLANK_LINES.sub("", fitted).removesuffix("\r")
        # How a completion joins the rest of its line is known only at its end.
        return "" if self._rest or not fitted.strip() else with_line_ends_of(self._line_end, fitted), ended

    def fit_final(self, text: str, is_truncated: bool = False) -> str:
        """The text to insert. `is_truncated` says that the token limit ended the model's text."""
        fitted, _ = self._fit(text, finished=True, is_truncated=is_truncated)
        return with_line_ends_of(self._line_end, self._join_rest(fitted, text) if self._rest else fitted)

    def _fit(self, text: str, finished: bool, is_truncated: bool) -> Cut:
        """Each step reads only what the steps before it have settled."""
        text, at_marker = self._cut_at_token(self._markers, text, finished, is_truncated)
        text, at_mask = self._cut_at_token(self._masks, text, finished or at_marker, is_truncated and not at_marker)
        text, at_stop = self._cut_at_stop(text, finished or at_marker or at_mask)
        stopped = at_marker or at_mask or at_stop
        # A mask, like the token limit, leaves a line unfinished that may be a repeat.
        is_truncated = not at_stop and (at_mask or (is_truncated and not at_marker))
        text, ended = self._cut_at_suffix(text, finished or stopped)
        for step in (self._cut_lines, self._repetition.cut):
            text, step_ended = step(text, finished or stopped or ended, is_truncated and not ended)
            ended = ended or step_ended
        if ended:
            text = TRAILING_BLANK_LINES.sub("", text) if text.strip() else ""
        return text, stopped or ended

    def _cut_at_token(self, forbidden: Sequence[str], text: str, finished: bool, is_truncated: bool) -> Cut:
        """End before a marker or a mask, also one that began before the cursor or was never finished."""
        head = self._line_start[-len(SOURCE_MASK) :]
        line = head + text
        if (stop := find_stop(line, forbidden, len(head))) is not None:
            return line[len(head) : stop], True
        partial = partial_stop(line, forbidden)
        start = len(line) - len(partial)
        starts_word = partial.startswith("<") or not line[start - 1 : start].isalnum()
        is_suspect = starts_word and (is_truncated or UNFINISHED_MASK.match(partial))
        return line[len(head) : start] if is_suspect or not finished else text, False

    def _cut_at_stop(self, text: str, finished: bool) -> Cut:
        if (stop := find_stop(text, self._stops)) is not None:
            return text[:stop], True
        return text if finished else text.removesuffix(partial_stop(text, self._stops)), False

    def _cut_at_suffix(self, text: str, finished: bool) -> Cut:
        """End before a typed closer. Inside a line, end with the line that reaches the rest: `_join_rest` needs it."""
        closer = self._closers.find(text)
        if self._inside_line:
            ends = [closer, find_overlap(text, self._closers)]
            if not (self._is_fim or self._closers.on_line):
                ends.append(len(self._first_statement(text)))
            line_end = text.find("\n", min((end for end in ends if end is not None), default=len(text)))
            if line_end >= 0:
                return text[:line_end], True
        elif closer is not None:
            return text[:closer], True
        # One or two quotes may become the three that end a docstring.
        return text if finished else text.rstrip("\"'*"), False

    def _first_statement(self, text: str) -> str:
        """Up to the first line end outside the text's own brackets."""
        return text[: len(top_level(text, self._closers.stack).partition("\n")[0])]

    def _cut_lines(self, text: str, finished: bool, is_truncated: bool) -> Cut:
        """End before a line that repeats the suffix, or that a limit rules out."""
        lines, nonblank = text.split("\n"), 0
        for number, line in enumerate(lines):
            repeats = self._next_line.is_repeated(lines, number, finished, is_truncated)
            if repeats is not False or (number > 0 and self._is_past_limit(number, line, nonblank)):
                return "\n".join([*lines[:number], ""]), repeats is not None
            nonblank += bool(line.strip())
        return text, False

    def _is_past_limit(self, number: int, line: str, nonblank: int) -> bool:
        is_late = self._lines_in_time is not None and number >= self._lines_in_time
        is_dedented = bool(line.strip()) and indentation(line) < self._limits.indent
        return is_late or is_dedented or (self._limits.lines is not None and nonblank >= self._limits.lines)

    def _join_rest(self, fitted: str, text: str) -> str:
        """What goes before the rest of the cursor's line."""
        if self._inside_line:
            # A model that has not seen the suffix may go on to other lines only to reach a typed closer.
            if not self._is_fim and self._closers.find(fitted) is None:
                fitted = self._first_statement(fitted)
            return before_rest_of_line(fitted, self._rest, self._closers)
        kept = TRAILING_BLANK_LINES.sub("", fitted)
        if not kept.strip():
            return ""
        ends_line = text[len(kept) :].startswith(("\n", "\r\n")) or ("\n" in kept and not self._is_fim)
        # A caller that has asked for an end at the line's end gets no line break.
        at_limit = "\n" in self._stops or sum(bool(line.strip()) for line in kept.split("\n")) == self._limits.lines
        if ends_line and not at_limit and not kept.endswith(self._rest):
            return kept + "\n" + self._line_start
        return before_rest_of_line(kept, self._rest, self._closers)


def _mask_spellings(prompt: str, file_text: str) -> list[str]:
    """The mask of a secret, and if the prompt shows it, how a model copies it: in part, bare or in lower case.

    A spelling that the user's code has outside any mask is a name of the user's, and is left out.
    """
    name = SOURCE_MASK.strip("<>")
    spellings = [SOURCE_MASK, f"<{name}"]
    if SOURCE_MASK in prompt:
        word, code = name.partition("_")[0], f"{prompt}\n{file_text}".replace(SOURCE_MASK, "")
        spellings += [opener + copy for copy in (name, word) if copy not in code for opener in ("<", "[", "{", "")]
        other_cases = (name.lower(), name.title(), f"<{word.lower()}", f"<{word.title()}")
        spellings += [copy for copy in other_cases if copy not in code]
    return spellings
