"""Finding the scores that release 0.1.0 cached. Its keys also held the tokenizer, the prompt format and its code."""

from collections.abc import Iterable

from codefilter.generators.identity import ModelIdentity
from codefilter.runtime.cache import ResultCache
from codefilter.runtime.storage import digest

SCORING_VERSION = 1  # The version of the scoring that release 0.1.0 computed.
GENERATORS_SHA256 = "18ab7b0bd050ebfb96c013bc452b8501fb1491ea314b7a06b91b945225f60eac"
TOKENIZERS_KEY = "tokenizers and formats of release 0.1.0"


def remember_tokenizers(cache: ResultCache, generators: Iterable[dict[str, str]]) -> None:
    """Keep the fingerprints from a workspace's stored generators, since `resolve` will overwrite them."""
    if cache.get(TOKENIZERS_KEY) is None:
        fingerprints = {(generator.get("tokenizer", ""), generator.get("format", "")) for generator in generators}
        cache.put({TOKENIZERS_KEY: sorted(fingerprints)})


def legacy_salts(cache: ResultCache, generator: ModelIdentity, scoring_version: int) -> list[str]:
    """Each salt under which that release may have kept this model's scores. The first is for today's tokenizer."""
    if scoring_version != SCORING_VERSION:
        return []
    known = dict.fromkeys([(generator.tokenizer, generator.format), *map(tuple, cache.get(TOKENIZERS_KEY) or [])])
    fingerprints = (
        digest(generator.revision, tokenizer, prompt_format, generator.precision, generator.probes)
        for tokenizer, prompt_format in known
    )
    return [digest(fingerprint, generator.backend, GENERATORS_SHA256) for fingerprint in fingerprints]
