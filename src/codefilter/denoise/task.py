"""Reads a task for what it names or asks about. A task only adds to what is kept, so an unknown one adds nothing."""

import functools
import re

from codefilter.denoise.vocabulary import CHINESE_STOP_WORDS, CUES, FULL_OUTPUT, STOP_WORDS, SYNONYMS

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Runs of Chinese, or of any other script beyond ASCII and punctuation.
_NON_ASCII_RUN = r"[^\W\x00-\x7f]+"
_PHRASE = (
    r"""["`“「]([^"`”」\n]{3,200})["`”」]"""
    r"|(?<![\w./:-])(\w++(?:(?:::|[_./])[\w\[\]-]++)+|[A-Za-z]++[_\d]\w*+|[A-Z]?[a-z]++[A-Z]\w++|\d{3,}+)"
)
_CONJUNCTION = r"(?i)\b(?:and|or|then|but)\b|[,，、]|并|然后"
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
        for run in re.findall(_NON_ASCII_RUN, text.lower()):
            found.update([run[i : i + 2] for i in range(len(run) - 1)] if run[0] >= "\u2e80" else [run[:5]])
    return found


@functools.cache
def stop_words() -> set[str]:
    return {form for word in STOP_WORDS.split() for form in (word, _stem(word))}


def _cue_pattern(cue: str, text: str) -> str:
    english, chinese = CUES[cue]
    return rf"\b(?:{english})\b" + ("" if text.isascii() else f"|{chinese}")


def _cues(text: str) -> set[str]:
    return {cue for cue in CUES if re.search(_cue_pattern(cue, text), text, re.ASCII)}


class Sentence:
    """One request: its cues, and the subjects that it names."""

    def __init__(self, text: str, log_text: str) -> None:
        self.phrases: list[str] = []
        # A name that the log has in full is looked for in full, and its words are not cues.
        for match in list(re.finditer(_PHRASE, text, re.ASCII))[:_MAX_PHRASES]:
            if (phrase := match[1] or match[2]) in log_text:
                self.phrases.append(phrase)
        for phrase in self.phrases:
            text = text.replace(phrase, " ")
        rest = lowered = re.sub(r"\b(log|sign)[ -](in|out|up)\b(?! the)", r"\1\2", text.lower())
        self.cues = _cues(lowered)
        for cue in sorted(self.cues - {"progress"}):
            rest = re.sub(_cue_pattern(cue, lowered), " ", rest, flags=re.ASCII)
        if not rest.isascii():
            rest = re.sub(CHINESE_STOP_WORDS, " ", rest)
        self.subjects = {term for term in terms(rest) - stop_words() if len(term) > 1 + term.isascii()}
        self.subjects |= _synonyms(terms(rest), lowered)
        numbers = [int(digits) for digits in re.findall(r"\b\d{1,4}\b", lowered, re.ASCII)]
        self.count = max([0, *numbers, *(number for word, number in _NUMBER_WORDS.items() if word in lowered)])
        self.asks = text.endswith(("?", "？")) or "inquiry" in self.cues
        # One part of a compound request may ask for a list: "fix the failures and list all the tests".
        clauses = [_cues(part.strip()) for part in re.split(_CONJUNCTION, lowered)] if "listing" in self.cues else []
        self.lists = [cues for cues in clauses if "listing" in cues and not cues & {"work", *_NARROWING}]

    @property
    def is_inquiry(self) -> bool:
        """Whether it asks about something other than failures and warnings, which stay in any case."""
        return self.asks and not self.cues & {"failure", "work", "warnings"}


def _synonyms(subjects: set[str], sentence: str) -> set[str]:
    found: set[str] = set()
    for row in SYNONYMS.splitlines():
        if any(_stem(word) in subjects if word.isascii() else word in sentence for word in row.split()):
            found |= terms(row)
    return found


class Task:
    """The user's request and the assistant's stated intent. Of more than `budget` characters, both ends are read."""

    def __init__(self, text: str, log_text: str, budget: int) -> None:
        self.wants_everything = _asks_for_full_output(text.lower())
        if len(text) > budget:
            text = f"{text[: budget // 2]}\n{text[len(text) - budget // 2 :]}"
        parts = re.split(r"(?<=[.?!])\s+|(?<=[。？！；])|\n", text)
        self.sentences = [Sentence(part, log_text) for part in dict.fromkeys(map(str.strip, parts)) if part]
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
    def wants_passes(self) -> bool:
        return any(
            sentence.lists and "tests" in sentence.cues and not (sentence.cues & {"timing"} and sentence.phrases)
            for sentence in self.sentences
        )

    @property
    def wants_progress(self) -> bool:
        return any(
            "progress" in sentence.cues and (sentence.is_inquiry or sentence.lists) for sentence in self.sentences
        )


def _asks_for_full_output(task: str) -> bool:
    return any(re.search(pattern, task) for signs, pattern in FULL_OUTPUT if any(sign in task for sign in signs))
