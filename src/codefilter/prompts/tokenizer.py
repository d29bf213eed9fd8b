"""Text to token ids and back, such that no text can become a marker or a control token."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import count, groupby
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Tokenizer

from codefilter.errors import InputError
from codefilter.runtime.storage import digest, read_json, write_json

Ids = list[int]

TOKENIZER_FILE, SAVED_TOKENIZER = "tokenizer.json", "generator.json.gz"  # In a model's folder, and in a bundle.
TOKENIZER_SETTINGS = "config.json", "tokenizer_config.json", "special_tokens_map.json"
MAX_CHARACTERS_PER_TOKEN = 32  # It bounds how much of a long text is encoded to find its first or last tokens.
USUAL_CHARACTERS_PER_TOKEN = 6  # This much is tried first.
EDGE_TOKENS = 8  # Cutting a text may change this many tokens beside the cut.

# Gemma has a token for each of these, and they are code like any other.
_HTML_TAG = re.compile(
    r"</?(?:a|b|i|s|u|em|h[1-6]|li|ol|ul|t[dhr]|bbox|body|code|div|html|img|span|su[bp]|table|tbody|tfoot|thead"
    r"|blockquote|caption|footer|iframe|strong)>"
)
# A server's model may reserve more than is known here, and these shapes are what families use.
_LIKELY_MARKER = r"<\|[\w.-]{1,40}\|>|<｜[^\s｜]{1,40}｜>|<\[[^\s\]]{1,40}\]>"


class PlainTokenizer:
    """It needs the `tokenizers` library alone, which loads far faster than transformers."""

    def __init__(self, definition: dict[str, Any] | str, bos: int | None, eos: int | None, adds_bos: bool) -> None:
        self._json = definition if isinstance(definition, str) else json.dumps(definition)
        self.bos, self.eos, self.adds_bos = bos, eos, adds_bos
        self._backend = Tokenizer.from_str(self._json)
        self._backend.encode_special_tokens = True  # This encodes them as plain text.
        added = self._backend.get_added_tokens_decoder()
        self.reserved = frozenset(number for number, token in added.items() if token.special)
        self.size: int = self._backend.get_vocab_size()

    @classmethod
    def from_folder(cls, folder: Path) -> "PlainTokenizer":
        """A model's `tokenizer.json` as it is. transformers rebuilds it from a class, which may split otherwise."""
        try:
            backend = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        except Exception as error:  # The library has no narrower one.
            raise ValueError(f"its {TOKENIZER_FILE} cannot be read: {error}") from None
        config, settings, names = (_read_if_there(folder / name) for name in TOKENIZER_SETTINGS)
        # Some models list a part of their added tokens only in their settings.
        for _, token in sorted(settings.get("added_tokens_decoder", {}).items(), key=lambda entry: int(entry[0])):
            if backend.token_to_id(token["content"]) is None:
                backend.add_tokens([AddedToken(token["content"], special=token.get("special", False))])
        bos, eos = (_special_id(backend, role, names | settings, config) for role in ("bos_token", "eos_token"))
        return cls._from_backend(backend, bos, eos)

    @classmethod
    def from_transformers(cls, tokenizer: Any) -> "PlainTokenizer":
        return cls._from_backend(tokenizer.backend_tokenizer, tokenizer.bos_token_id, tokenizer.eos_token_id)

    @classmethod
    def _from_backend(cls, backend: Tokenizer, bos: int | None, eos: int | None) -> "PlainTokenizer":
        if not backend.encode("a", add_special_tokens=False).ids:  # Without files, transformers makes an empty one.
            raise ValueError("it has no tokenizer files")
        definition = json.loads(backend.to_str())
        for token in definition["added_tokens"]:
            # Some families do not flag their markers as special.
            token["special"] |= bool(re.fullmatch(r"▁?<\S+>", token["content"])) and not _HTML_TAG.fullmatch(
                token["content"]
            )
        for step in ("normalizer", "pre_tokenizer", "decoder"):
            definition[step] = _without_leading_space(definition[step])
        definition.update(post_processor=None, truncation=None, padding=None)
        backend.no_padding()
        return cls(definition, bos, eos, adds_bos=backend.encode("a").ids[0] == bos)

    @classmethod
    def stand_in(cls, path: Path, markers: Sequence[str]) -> "PlainTokenizer":
        """A saved tokenizer with another model's markers. It counts tokens, and its ids mean nothing to that model."""
        definition = json.loads(read_json(path)["definition"])
        flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False) | {"special": True}
        vocabulary, fresh = definition["model"]["vocab"], count(len(definition["model"]["vocab"]))
        ids = {marker: vocabulary[marker] if marker in vocabulary else next(fresh) for marker in markers}
        added = [{"id": number, "content": marker, **flags} for marker, number in ids.items()]
        return cls(definition | {"added_tokens": added}, None, ids[markers[0]], adds_bos=False)

    @classmethod
    def load(cls, path: Path) -> "PlainTokenizer":
        return cls(**read_json(path))

    def save(self, path: Path) -> None:
        write_json(path, {"definition": self._json, "bos": self.bos, "eos": self.eos, "adds_bos": self.adds_bos})

    @property
    def definition(self) -> dict[str, Any]:
        return json.loads(self._json)

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.definition, self.bos, self.eos, self.adds_bos)

    @property
    def has_fim_markers(self) -> bool:
        added = self._backend.get_added_tokens_decoder().values()
        return any(re.search(r"(?i)fim|<(pre|mid)>|\[middle]", token.content) for token in added)

    def encode(self, text: str) -> Ids:
        return self._backend.encode(_encodable(text)).ids

    def decode(self, ids: Sequence[int]) -> str:
        return self._backend.decode(list(ids), skip_special_tokens=True)

    def spell(self, ids: Sequence[int]) -> str:
        """The ids as text, markers included. Text that only looks like a marker is broken by a zero-width space."""
        markers, lookalike = self._markers
        parts: list[str] = []
        for is_marker, run in groupby(ids, markers.__contains__):
            if is_marker:
                parts += map(markers.__getitem__, run)
            else:
                parts.append(
                    lookalike.sub(lambda found: f"{found[0][:-1]}\u200b{found[0][-1]}", self.decode(list(run)))
                )
        return "".join(parts)

    @cached_property
    def _markers(self) -> tuple[dict[int, str], re.Pattern[str]]:
        markers = {number: str(self._backend.id_to_token(number)) for number in self.reserved}
        # With SentencePiece, the space before `<PRE>` in a user's code would complete the marker `▁<PRE>`.
        spellings = (re.escape(marker.removeprefix("▁")) for marker in markers.values() if len(marker.strip("▁")) > 1)
        return markers, re.compile("|".join([*spellings, _LIKELY_MARKER]))

    def marker(self, token: str) -> int:
        number = self._backend.token_to_id(token)
        if number is None:
            raise InputError(f"The model's tokenizer has no token {token}; check its prompt format.")
        return number

    def head(self, text: str, budget: int) -> str:
        """The start of `text` that fits `budget` tokens, in whole lines if one fits."""
        start, offsets = self._enough_of(lambda length: text[:length], budget)
        if len(offsets) > budget:
            start = start[: offsets[budget][0]]
        return text if start == text else start[: start.rfind("\n") + 1] or start

    def tail(self, text: str, budget: int) -> str:
        """The end of `text` that fits `budget` tokens, from the start of a line unless that halves it."""
        end, offsets = self._enough_of(lambda length: text[-length:], budget)
        if len(offsets) > budget:
            end = end[offsets[-budget - 1][1] :]
        whole_lines = end.partition("\n")[2]
        return end if end == text or 2 * len(whole_lines) < len(end) else whole_lines

    def _enough_of(self, cut: Callable[[int], str], budget: int) -> tuple[str, list[tuple[int, int]]]:
        """A part of a text that holds `budget` tokens if the text does, and where its tokens lie."""
        for characters in (USUAL_CHARACTERS_PER_TOKEN, MAX_CHARACTERS_PER_TOKEN):
            part = cut(budget * characters)
            offsets = self._backend.encode(_encodable(part)).offsets
            if len(offsets) > budget + EDGE_TOKENS or len(part) < budget * characters:
                break
        return part, offsets

    def continuing(self, text: str) -> Ids:
        """For token healing: the tokens that start with `text`, or that `text` starts with."""
        texts, ids = self._by_text
        spans = [(text[:length], text[:length] + "\0") for length in range(1, len(text))]
        spans.append((text, text + "\U0010ffff"))
        return [token for low, high in spans for token in ids[bisect_left(texts, low) : bisect_left(texts, high)]]

    @cached_property
    def _by_text(self) -> tuple[list[str], Ids]:
        entries = sorted((self.decode([number]), number) for number in range(self.size))
        return [text for text, _ in entries], [number for _, number in entries]


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """How many tokens two sequences start with in common."""
    differing = (index for index, (left, right) in enumerate(zip(first, second, strict=False)) if left != right)
    return next(differing, min(len(first), len(second)))


def _read_if_there(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _special_id(backend: Tokenizer, role: str, settings: dict[str, Any], config: dict[str, Any]) -> int | None:
    """The id of the token that the tokenizer's settings name for `role`; if they are silent, the model's."""
    if role not in settings:
        number = config.get(f"{role}_id")
        return number if isinstance(number, int) and 0 <= number < backend.get_vocab_size() else None
    token = settings[role]["content"] if isinstance(settings[role], dict) else settings[role]
    return backend.token_to_id(token) if token else None


def _encodable(text: str) -> str:
    # JSON can carry half of a surrogate pair, as when an editor cuts an emoji in two.
    return text.encode(errors="replace").decode()


def _without_leading_space(step: Any) -> Any:
    """A prompt is encoded in pieces, and SentencePiece would open each with a space."""
    if isinstance(step, list):
        return [inner for inner in map(_without_leading_space, step) if inner is not None]
    if not isinstance(step, dict):
        return step
    if step.get("type") == "Prepend" or (step.get("type") == "Strip" and "content" in step):
        return None
    switched_off = {"prepend_scheme": "never", "add_prefix_space": False}
    return {key: switched_off.get(key, _without_leading_space(value)) for key, value in step.items()}
