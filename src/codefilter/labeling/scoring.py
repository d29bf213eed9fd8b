"""Cached log-likelihood scoring. A score is keyed by the model, its precision and back end, and the token ids."""

import hashlib
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice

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
GPU_TASKS_PER_PASS = 4  # A GPU finishes one task's pass in less time than Python needs to launch it.


@dataclass(frozen=True)
class ScoringRequest:
    """A request for the target's log-likelihood with the in-file context alone, and with each single chunk added."""

    cursor: Cursor
    target: str
    chunks: Sequence[Chunk]


@dataclass(frozen=True, slots=True)
class CacheKeys:
    """The cache keys of a request's scores: the baseline first, then each chunk's. A skipped request has none."""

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
        model = (generator.revision, generator.probes, generator.precision, generator.backend)
        self._salt = digest(SCORING_VERSION, *model)
        self._legacy_salts = legacy_salts(cache, generator, SCORING_VERSION)

    def cache_keys(self, request: ScoringRequest, max_target_tokens: int | None = None) -> CacheKeys:
        if not request.target:
            return CacheKeys([], [], 0, "the target is empty")
        pairs = self._pairs(request)
        length = len(pairs[0].target)
        if not length:
            return CacheKeys([], [], 0, "the target has no tokens")
        if max_target_tokens and length > max_target_tokens:
            return CacheKeys([], [], length, f"the target has {length} tokens, over sample.max_target_tokens")
        if max(len(pair.context) for pair in pairs) + length > self.renderer.context:
            return CacheKeys([], [], length, f"the prompt and target exceed the model's {self.renderer.context} tokens")
        keys = [_key(self._salt, pair) for pair in pairs]
        self._migrate_legacy_scores(dict(zip(keys, pairs, strict=True)))
        return CacheKeys(keys, [self.renderer.tokens([chunk]) for chunk in request.chunks], length)

    def is_cached(self, entry: CacheKeys) -> bool:
        return not self._cache.missing(entry.keys)

    def fill_cache(self, requests: Iterable[ScoringRequest], count: int) -> None:
        """Score what the cache lacks. Each request is stored as it finishes, so a crash loses only those under way."""
        if count:
            size = GPU_TASKS_PER_PASS if self._generator.backend == "cuda" else 1
            pairs = map(self._uncached_pairs, requests)
            shards = iter(lambda: list(islice(pairs, size)), [])
            scored = map_with_generator(_score, shards, self._generator, self._runtime)
            for scores in track(chain.from_iterable(scored), "Scoring", count):
                self._cache.put(scores)

    def log_likelihoods(self, entry: CacheKeys) -> list[float]:
        return [self._cache.get(key) for key in entry.keys]

    def score(self, requests: Sequence[ScoringRequest]) -> list[tuple[CacheKeys, list[float]]]:
        """All the steps above, for requests that fit in memory. A skipped request has no log-likelihoods."""
        entries = [self.cache_keys(request) for request in requests]
        uncached = [request for request, entry in zip(requests, entries, strict=True) if not self.is_cached(entry)]
        self.fill_cache(uncached, len(uncached))
        return [(entry, self.log_likelihoods(entry)) for entry in entries]

    def probes(self) -> list[float]:
        """The generator's log-likelihoods of a fixed text, by which it can be recognised on a server."""
        if self._generator.probes:
            return self._generator.probes
        key = digest(self._salt, "probes", self.renderer.tokenizer.encode(PROBE_TEXT))
        if self._cache.get(key) is None:
            # A legacy key of probes holds no token ids, so only that of today's tokenizer will do.
            legacy_probes = self._legacy_salts and self._cache.get(digest(self._legacy_salts[0], "probes"))
            self._cache.put({key: legacy_probes or probe_in_a_worker(self._generator, self._runtime)})
        return self._cache.get(key)

    def _pairs(self, request: ScoringRequest) -> list[Pair]:
        frame = self.renderer.frame(request.cursor)
        return self.renderer.pairs(frame, [[], *([chunk] for chunk in request.chunks)], request.target)

    def _uncached_pairs(self, request: ScoringRequest) -> dict[str, Pair]:
        pairs = {_key(self._salt, pair): pair for pair in self._pairs(request)}
        return {key: pairs[key] for key in self._cache.missing(pairs)}

    def _migrate_legacy_scores(self, pairs: dict[str, Pair]) -> None:
        """Copy scores to today's keys. A legacy key is a hash, so it can be found only from its token ids."""
        missing = self._cache.missing(pairs)
        legacy = ((key, self._cache.get(_key(salt, pairs[key]))) for key in missing for salt in self._legacy_salts)
        if scores := {key: score for key, score in legacy if score is not None}:
            self._cache.put(scores)


def _key(salt: str, pair: Pair) -> str:
    ids = array("i", [len(pair.target), *pair.context, *pair.target])
    return hashlib.sha256(salt.encode() + ids.tobytes()).hexdigest()[:32]


def _score(generator: Generator, tasks: list[dict[str, Pair]]) -> list[dict[str, float]]:
    scores = iter(generator.score([pair for pairs in tasks for pair in pairs.values()]))
    return [{key: next(scores) for key in pairs} for pairs in tasks]
