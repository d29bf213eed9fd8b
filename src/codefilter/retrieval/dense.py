"""Sliding windows, ranked by the cosine of their embeddings under any Hugging Face encoder."""

import json
import threading
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import chain
from pathlib import Path

import numpy as np

from codefilter.errors import InputError, first_line
from codefilter.installation import MODEL_LIBRARIES, require_libraries
from codefilter.params.schema import RetrieveParams
from codefilter.repository.cursor import Cursor
from codefilter.repository.files import SourceFile
from codefilter.repository.index_store import Arrays
from codefilter.retrieval.chunks import Chunk, lines_before
from codefilter.retrieval.files import Files, Windows, top_positions
from codefilter.runtime.storage import digest, folder_digests

ENCODER_FILES = ["config.json", "model*.safetensors*", "*token*.json", "vocab.*", "merges.txt", "1_Pooling/*"]
BATCH_SIZE = 32
MAX_TOKENS = 256
MAX_CACHED_EMBEDDINGS = 200_000


class DenseRetriever:
    def __init__(self, files: Files, params: RetrieveParams) -> None:
        self._files, self._params, self._windows = files, params, Windows(files, params)
        self._encoder = _encoder(params.encoder, params.revision)
        name = f"dense-{digest(params.encoder, self._encoder.revision, params.window, params.stride)[:16]}"
        self._embeddings = files.indexed(name, self._scan, lambda _: {})["embeddings"]

    def retrieve(self, cursor: Cursor) -> list[Chunk]:
        query = "\n".join(lines_before(cursor, self._params.query_lines))
        if not query.strip() or not len(self._embeddings):
            return []
        scores = self._embeddings @ self._encoder.embed([query])[0]
        self._files.mask_hidden(cursor, scores, self._windows.offsets)
        best = top_positions(scores, 2 * self._params.top_k)
        return self._windows.top_chunks(((position, round(float(scores[position]), 4)) for position in best), "dense")

    def _scan(self, files: Sequence[SourceFile]) -> list[Arrays]:
        texts = list(map(self._windows.texts, files))
        embeddings = self._encoder.embed_cached(list(chain(*texts)))
        return [{"embeddings": part} for part in np.split(embeddings, np.cumsum(list(map(len, texts)))[:-1])]


def encoder_revision(name: str, revision: str | None) -> str:
    """The encoder's commit on the hub, or the hash of its folder."""
    folder = _folder(name, revision)
    return digest(folder_digests(folder)) if Path(name).expanduser().is_dir() else folder.name


class _Encoder:
    def __init__(self, folder: Path, revision: str) -> None:
        import torch
        from transformers import AutoModel, AutoTokenizer
        from transformers.utils import logging

        logging.disable_progress_bar()
        self.revision, self._lock = revision, threading.Lock()  # The tokenizer serves one thread at a time.
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(folder, split_special_tokens=True, trust_remote_code=False)
            self._model = AutoModel.from_pretrained(folder, dtype=torch.float32, trust_remote_code=False).eval()
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load the encoder {folder}: {first_line(error)}") from error
        self._model.to("cuda" if torch.cuda.is_available() else "cpu")
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        pooling = folder / "1_Pooling" / "config.json"
        self._uses_cls_pooling = pooling.is_file() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")
        self._cache: dict[bytes, np.ndarray] = {}

    def embed_cached(self, texts: Sequence[str]) -> np.ndarray:
        """As `embed`, but a text that an earlier index held is not embedded again."""
        keys = [blake2b(text.encode(), digest_size=16).digest() for text in texts]
        cached = self._cache
        if len(cached) >= MAX_CACHED_EMBEDDINGS:
            cached = {key: cached[key] for key in keys if key in cached}
        uncached = {key: text for key, text in zip(keys, texts, strict=True) if key not in cached}
        by_length = sorted(uncached, key=lambda key: len(uncached[key]))  # Similar lengths need less padding.
        for start in range(0, len(by_length), BATCH_SIZE):
            batch = by_length[start : start + BATCH_SIZE]
            cached.update(zip(batch, self.embed([uncached[key] for key in batch]), strict=True))
        self._cache = cached
        return np.array([cached[key] for key in keys])

    def embed(self, texts: list[str]) -> np.ndarray:
        import torch

        limit = min(MAX_TOKENS, self._tokenizer.model_max_length)
        texts = [text[: 16 * limit].encode(errors="replace").decode() or " " for text in texts]
        with self._lock, torch.inference_mode():
            batch = self._tokenizer(texts, padding=True, truncation=True, max_length=limit, return_tensors="pt")
            states = self._model(**batch.to(self._model.device)).last_hidden_state
            pooled = states[:, 0] if self._uses_cls_pooling else (states * batch["attention_mask"][..., None]).sum(1)
            return torch.nn.functional.normalize(pooled).cpu().numpy()


@lru_cache(maxsize=1)
def _encoder(name: str, revision: str | None) -> _Encoder:
    require_libraries("The dense retriever", MODEL_LIBRARIES)
    if Path(name).expanduser().is_dir() and revision not in (None, encoder_revision(name, None)):
        raise InputError(f"The encoder {name} has changed since these labels were made.")
    return _Encoder(_folder(name, revision), revision or encoder_revision(name, None))


def _folder(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    if Path(name).expanduser().is_dir():
        return Path(name).expanduser()
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=ENCODER_FILES))
    except (OSError, ValueError) as error:
        raise InputError(f"The encoder {name} is not a folder, and cannot be fetched from the hub.") from error
