"""Parses a task for what it needs from a log. A task of no known kind is reported as unclear."""

import functools
import re

from codefilter.denoise.vocabulary import CHINESE_STOP_WORDS, CUES, STOP_WORDS, SYNONYMS

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
# Runs of Chinese, or of any other script beyond ASCII and punctuation.
_NON_ASCII_RUN = r"[^\W\x00-\x7f]+"
_PHRASE = (
    r"""["`“「]([^"`”」\n]{3,200})["`”」]"""
    r"|(?<![\w./:-])(\w++(?:(?:::|[_./])[\w\[\]-]++)+|[A-Za-z]++[_\d]\w*+|[A-Z]?[a-z]++[A-Z]\w++)"
)
_CONJUNCTION = r"(?i)\b(?:and|or|then|but)\b|[,，、和与及或并]|然后"
_NUMBER_WORDS = {"twenty": 20, "thirty": 30, "fifty": 50, "hundred": 100, "二十": 20, "三十": 30, "五十": 50, "百": 100}
# Cues for lines that the rules pick out themselves.
_NARROWING = {"failure", "warnings", "skips", "fastest", "slowest"}
_MIN_RANKED = 10
_MAX_PHRASES = 30


@functools.lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    word = word.lower()
    for ending in ("ing", "ed", "es", "s", "e"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            return word.removesuffix(ending)
    return word


def terms(text: str) -> set[str]:
    """Stems of words, with identifiers split; and pairs of characters for Chinese, which has no spaces."""
    found = set(map(_stem, _WORD.findall(text)))
    if not text.isascii():
        found.update(run[i : i + 2] for run in re.findall(_NON_ASCII_RUN, text) for i in range(len(run) - 1))
    return found


class Sentence:
    """One request: its cues, and the subjects that it names."""

    def __init__(self, text: str, log_text: str) -> None:
        self.is_question = text.endswith(("?", "？"))
        self.phrases: list[str] = []
        # A name that the log has in full is looked for in full, and its words are not cues.
        for match in list(re.finditer(_PHRASE, text, re.ASCII))[:_MAX_PHRASES]:
            if (phrase := match[1] or match[2]) in log_text:
                self.phrases.append(phrase)
                text = text.replace(phrase, " ")
        rest = lowered = re.sub(r"\b(log|sign)[ -](in|out|up)\b(?! the)", r"\1\2", text.lower())
        self.cues = set()
        for cue, (english, chinese) in CUES.items():
            pattern = rf"\b(?:{english})\b" + ("" if text.isascii() else f"|{chinese}")
            if re.search(pattern, lowered, re.ASCII):
                self.cues.add(cue)
                if cue not in ("progress", "output"):
                    rest = re.sub(pattern, " ", rest, flags=re.ASCII)
        if not rest.isascii():
            rest = re.sub(CHINESE_STOP_WORDS, " ", rest)
        self.subjects = {term for term in terms(rest) - _stop_words() if len(term) > 1}
        numbers = [int(digits) for digits in re.findall(r"\b\d{1,4}\b", lowered, re.ASCII)]
        numbers += [number for word, number in _NUMBER_WORDS.items() if word in lowered]
        self.count = max(numbers, default=0)
        if self.cues & {"fastest", "slowest"}:
            self.subjects.discard(str(self.count))
        if self.subjects:
            self.subjects |= _synonyms(self.subjects, lowered)
        # Each part of a compound request must be met: "fix the failures and list all the tests".
        parts = re.split(_CONJUNCTION, text)
        self.clauses = [Sentence(part.strip(), "") for part in parts] if len(parts) > 1 else [self]

    @property
    def is_inquiry(self) -> bool:
        """Whether it asks about something other than failures and warnings, which stay in any case."""
        return (self.is_question or "inquiry" in self.cues) and not self.cues & {"failure", "work", "warnings"}

    @property
    def wants_everything(self) -> bool:
        return "verbatim" in self.cues or any(_asks_for_a_list(part.cues) for part in (self, *self.clauses))

    @property
    def is_understood(self) -> bool:
        return bool(self.cues & {"work", "outcome", "timing", *_NARROWING})

    def is_met_by(self, matched: set[str]) -> bool:
        """Whether each thing that it asks about, or wants something unknown done with, was found in the log."""
        if self.is_inquiry and not (self.subjects or self.phrases or self.is_understood):
            return False
        for clause in self.clauses:
            is_open = self.is_inquiry or ("output" in clause.cues and not clause.is_understood)
            is_named = self.phrases and len(self.clauses) == 1
            if is_open and clause.subjects and not (is_named or clause.subjects & matched):
                return False
        return True


def _asks_for_a_list(cues: set[str]) -> bool:
    return not cues & _NARROWING and ("names" in cues or ({"listing", "output"} <= cues and "work" not in cues))


@functools.cache
def _stop_words() -> set[str]:
    return set(map(_stem, STOP_WORDS.split()))


def _synonyms(subjects: set[str], sentence: str) -> set[str]:
    found: set[str] = set()
    for row in SYNONYMS.splitlines():
        if any(_stem(word) in subjects if word.isascii() else word in sentence for word in row.split()):
            found |= terms(row)
    return found


class Task:
    """The user's request, and the assistant's stated intent, which can only add to what is kept."""

    def __init__(self, request: str, intent: str, log_text: str) -> None:
        self.request = _sentences(request, log_text)
        self.sentences = self.request + _sentences(intent, log_text)
        self.cues = {cue for sentence in self.sentences for cue in sentence.cues}
        counts = [sentence.count + 2 for sentence in self.sentences if sentence.cues & {"fastest", "slowest"}]
        self.top_k = max([_MIN_RANKED, *counts])

    @property
    def warning_detail(self) -> str:
        """What makes two warnings differ: their wording alone, their values too, or their places too."""
        about = [sentence.cues for sentence in self.sentences if "warnings" in sentence.cues]
        if any(cues & {"work", "listing", "grouped"} for cues in about):
            return "places"
        return "messages" if about else "wording"

    @property
    def needs_progress(self) -> bool:
        return any(
            sentence.wants_everything or ("progress" in sentence.cues and not sentence.cues & {"failure", "work"})
            for sentence in self.sentences
        )

    def is_clear(self, matched: set[str]) -> bool:
        """Whether what the rules keep, with the lines that hold the `matched` subjects, answers the request."""
        if any(sentence.wants_everything for sentence in self.sentences):
            return False
        if not all(sentence.is_met_by(matched) for sentence in self.request):
            return False
        # With no request at all, what is wanted of a command is its outcome.
        is_empty = not any(sentence.subjects for sentence in self.request)
        return is_empty or any(sentence.is_understood or sentence.is_inquiry for sentence in self.request)


def _sentences(text: str, log_text: str) -> list[Sentence]:
    parts = re.split(r"(?<=[.?!])\s+|(?<=[。？！；])|\n", text)
    return [Sentence(part.strip(), log_text) for part in parts if part.strip()]
