"""Cached log-likelihood scoring. A score is keyed by the model, its precision and back end, and the token ids."""

import hashlib
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from codefilter.generators.identity import ModelIdentity
from codefilter.generators.interface import Generator
from codefilter.generators.loading import map_with_generator, probe_in_a_worker
from codefilter.generators.probes import TEXT as PROBE_TEXT
from codefilter.labeling.legacy_scores import legacy_salts
from codefilter.params.schema import PromptParams, RuntimeParams
from codefilter.prompts.renderer import Pair, Renderer
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.chunks import Chunk
from codefilter.runtime.cache import ResultCache
from codefilter.runtime.progress import track
from codefilter.runtime.storage import digest

# Raise it when the same model and token ids come to give another score: every user's labels are then scored again.
SCORING_VERSION = 1


@dataclass(frozen=True)
class ScoringRequest:
    """How likely is the target with the in-file context alone, and with each chunk alone added?"""

    cursor: Cursor
    target: str
    chunks: Sequence[Chunk]


@dataclass(frozen=True, slots=True)
class CacheKeys:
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
        self._salt = digest(
            SCORING_VERSION, generator.revision, generator.probes, generator.precision, generator.backend
        )
        self._legacy_salts = legacy_salts(cache, generator, SCORING_VERSION)

    def ticket(self, question: ScoringRequest, max_target_tokens: int | None = None) -> CacheKeys:
        if not question.target:
            return CacheKeys([], [], 0, "the target is empty")
        pairs = self._pairs(question)
        length = len(pairs[0].target)
        if not length:
            return CacheKeys([], [], 0, "the target has no tokens")
        if max_target_tokens and length > max_target_tokens:
            return CacheKeys([], [], length, f"the target has {length} tokens, over sample.max_target_tokens")
        if max(len(pair.context) for pair in pairs) + length > self.renderer.context:
            return CacheKeys([], [], length, f"the prompt and target exceed the model's {self.renderer.context} tokens")
        keys = [_key(self._salt, pair) for pair in pairs]
        self._carry_over(dict(zip(keys, pairs, strict=True)))
        return CacheKeys(keys, [self.renderer.tokens([chunk]) for chunk in question.chunks], length)

    def is_answered(self, ticket: CacheKeys) -> bool:
        return not self._cache.missing(ticket.keys)

    def answer(self, questions: Iterable[ScoringRequest], count: int) -> None:
        """Score what the cache lacks. A task is stored whole, so a crash loses only the tasks in hand."""
        if count:
            shards = map(self._unanswered, questions)
            for scores in track(map_with_generator(_score, shards, self._generator, self._runtime), "Scoring", count):
                self._cache.put(scores)

    def log_likelihoods(self, ticket: CacheKeys) -> list[float]:
        return [self._cache.get(key) for key in ticket.keys]

    def score(self, questions: Sequence[ScoringRequest]) -> list[tuple[CacheKeys, list[float]]]:
        """All the steps above, for questions that fit in memory. A skipped question has no log-likelihoods."""
        tickets = [self.ticket(question) for question in questions]
        unanswered = [one for one, ticket in zip(questions, tickets, strict=True) if not self.is_answered(ticket)]
        self.answer(unanswered, len(unanswered))
        return [(ticket, self.log_likelihoods(ticket)) for ticket in tickets]

    def probes(self) -> list[float]:
        """The generator's answers to fixed questions, by which it can be recognised on a server."""
        if self._generator.probes:
            return self._generator.probes
        key = digest(self._salt, "probes", self.renderer.tokenizer.encode(PROBE_TEXT))
        if self._cache.get(key) is None:
            # A legacy key of probes holds no token ids, so only that of today's tokenizer will do.
            carried = self._legacy_salts and self._cache.get(digest(self._legacy_salts[0], "probes"))
            self._cache.put({key: carried or probe_in_a_worker(self._generator, self._runtime)})
        return self._cache.get(key)

    def _pairs(self, question: ScoringRequest) -> list[Pair]:
        frame = self.renderer.frame(question.cursor)
        return self.renderer.pairs(frame, [[], *([chunk] for chunk in question.chunks)], question.target)

    def _unanswered(self, question: ScoringRequest) -> dict[str, Pair]:
        pairs = {_key(self._salt, pair): pair for pair in self._pairs(question)}
        return {key: pairs[key] for key in self._cache.missing(pairs)}

    def _carry_over(self, pairs: dict[str, Pair]) -> None:
        """Keys are hashes, so a legacy entry can be found only once its token ids are at hand."""
        missing = self._cache.missing(pairs)
        found = ((key, self._cache.get(_key(salt, pairs[key]))) for key in missing for salt in self._legacy_salts)
        if scores := {key: score for key, score in found if score is not None}:
            self._cache.put(scores)


def _key(salt: str, pair: Pair) -> str:
    ids = array("i", [len(pair.target), *pair.context, *pair.target])
    return hashlib.sha256(salt.encode() + ids.tobytes()).hexdigest()[:32]


def _score(generator: Generator, pairs: dict[str, Pair]) -> dict[str, float]:
    return dict(zip(pairs, generator.score(list(pairs.values())), strict=True))
