"""Buying log-likelihoods: each is computed once, and kept under the hash of all that it depends on."""

import hashlib
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from codefilter.cache import ResultCache
from codefilter.generators.identity import ModelIdentity
from codefilter.generators.interface import Generator, Pair
from codefilter.generators.loading import map_with_generator, probe_in_a_worker
from codefilter.generators.prompts import Renderer
from codefilter.params.schema import PromptParams, RuntimeParams
from codefilter.progress import track
from codefilter.retrieval.chunks import Chunk
from codefilter.storage import code_digest, digest
from codefilter.tasks.task import Cursor


@dataclass(frozen=True)
class Question:
    """How likely is the target with the in-file context alone, and with each chunk alone added?"""

    cursor: Cursor
    target: str
    chunks: Sequence[Chunk]


@dataclass(frozen=True, slots=True)
class Ticket:
    """Where a question's answers are in the cache: the baseline first, then each chunk's."""

    keys: list[str]
    chunk_tokens: list[int]
    target_tokens: int
    skipped: str | None = None


class Scorer:
    def __init__(
        self, generator: ModelIdentity, prompt: PromptParams, runtime: RuntimeParams, cache: ResultCache
    ) -> None:
        self.renderer: Renderer = generator.renderer(prompt)
        self._generator, self._runtime, self._cache = generator, runtime, cache
        self._salt = digest(generator.fingerprint, generator.backend, code_digest("generators")).encode()

    def ticket(self, question: Question, max_target_tokens: int | None = None) -> Ticket:
        if not question.target:
            return Ticket([], [], 0, "the target is empty")
        pairs = self._pairs(question)
        length = len(pairs[0].target)
        if not length:
            return Ticket([], [], 0, "the target has no tokens")
        if max_target_tokens and length > max_target_tokens:
            return Ticket([], [], length, f"the target has {length} tokens, over sample.max_target_tokens")
        if max(len(pair.context) for pair in pairs) + length > self.renderer.context:
            return Ticket([], [], length, f"the prompt and target exceed the model's {self.renderer.context} tokens")
        return Ticket(list(map(self._key, pairs)), [self.renderer.tokens([chunk]) for chunk in question.chunks], length)

    def is_answered(self, ticket: Ticket) -> bool:
        return not self._cache.missing(ticket.keys)

    def answer(self, questions: Iterable[Question], count: int) -> None:
        """Score what the cache lacks. A task is stored whole, so a crash loses only the tasks in hand."""
        if count:
            shards = map(self._unanswered, questions)
            for scores in track(map_with_generator(_score, shards, self._generator, self._runtime), "Scoring", count):
                self._cache.put(scores)

    def log_likelihoods(self, ticket: Ticket) -> list[float]:
        return [self._cache.get(key) for key in ticket.keys]

    def score(self, questions: Sequence[Question]) -> list[tuple[Ticket, list[float]]]:
        """All the steps above, for questions that fit in memory. A skipped question has no log-likelihoods."""
        tickets = [self.ticket(question) for question in questions]
        unanswered = [one for one, ticket in zip(questions, tickets, strict=True) if not self.is_answered(ticket)]
        self.answer(unanswered, len(unanswered))
        return [(ticket, self.log_likelihoods(ticket)) for ticket in tickets]

    def probes(self) -> list[float]:
        """The generator's answers to fixed questions, by which it can be recognised on a server."""
        key = digest(self._salt.decode(), "probes")
        if not self._generator.probes and self._cache.get(key) is None:
            self._cache.put({key: probe_in_a_worker(self._generator, self._runtime)})
        return self._generator.probes or self._cache.get(key)

    def _pairs(self, question: Question) -> list[Pair]:
        frame = self.renderer.frame(question.cursor)
        return self.renderer.pairs(frame, [[], *([chunk] for chunk in question.chunks)], question.target)

    def _unanswered(self, question: Question) -> dict[str, Pair]:
        pairs = {self._key(pair): pair for pair in self._pairs(question)}
        return {key: pairs[key] for key in self._cache.missing(pairs)}

    def _key(self, pair: Pair) -> str:
        ids = array("i", [len(pair.target), *pair.context, *pair.target])
        return hashlib.sha256(self._salt + ids.tobytes()).hexdigest()[:32]


def _score(generator: Generator, pairs: dict[str, Pair]) -> dict[str, float]:
    return dict(zip(pairs, generator.score(list(pairs.values())), strict=True))
