"""Which model a name stands for today, pinned so that new weights under an old name are another model."""

import json
import math
import struct
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from codefilter.errors import InputError
from codefilter.generators.local import hardware
from codefilter.generators.probes import answers_alike
from codefilter.installation import MODEL_LIBRARIES, STARTER_FOLDER, require_libraries
from codefilter.params.schema import GeneratorParams, ModelParams, PromptParams
from codefilter.prompt_formats import FORMATS, choose_format
from codefilter.prompts.renderer import Renderer
from codefilter.prompts.tokenizer import SAVED_TOKENIZER, TOKENIZER_FILE, TOKENIZER_SETTINGS, PlainTokenizer
from codefilter.runtime.storage import digest, file_digest, folder_digests, read_json, write_json
from codefilter.secrets.masking import mask_secrets

DESCRIPTION_FILES = ["config.json", "*.index.json", "*token*.json", "vocab.json", "merges.txt", "tokenizer.model"]
WEIGHT_FILES = ("model*.safetensors", "pytorch_model*.bin")
DEFAULT_CONTEXT = 8192  # It applies to a model that states no limit.
_USE_A_SERVER = "Or name its server, with `serve --upstream URL` or `--set generator.server=URL`."


class ModelIdentity(BaseModel):
    model_config = ConfigDict(frozen=True)

    model: str
    revision: str  # It is a hub's commit, or the hash of a folder's weights. It is empty if only a server has them.
    is_folder: bool
    tokenizer: str
    format: str
    precision: Literal["bf16", "fp32"]
    backend: str  # It is cpu, cuda, or one of `served.BACKENDS`. Their scores differ a little.
    context: int
    parameters: int
    server: str | None = None
    served_name: str | None = None
    probes: list[float] = []  # A server's weights cannot be hashed, so its scores on fixed texts stand in.

    @property
    def fingerprint(self) -> str:
        """It leaves out names and places, which do not change what the model computes."""
        return digest(self.revision, self.tokenizer, self.format, self.precision, self.probes)

    def computes_as(self, other: "ModelIdentity", probes: Sequence[float]) -> bool:
        """Whether this is the model `other`, whose probes are given, in any precision and on any back end."""
        same_weights = answers_alike(self.probes, probes) if self.probes else self.revision == other.revision
        return same_weights and self.format == other.format and self._has_tokenizer_of(other)

    def _has_tokenizer_of(self, other: "ModelIdentity") -> bool:
        """What release 0.1.0 stored holds the fingerprint of the tokenizer as transformers rebuilt it."""
        if self.tokenizer == other.tokenizer or (not self.is_folder and self.revision == other.revision):
            return True  # A hub's commit pins the tokenizer's files too.
        try:
            folder = self.folder()
            return {self.tokenizer, other.tokenizer} <= _fingerprints(folder, read_tokenizer(folder).fingerprint)
        except (InputError, OSError, ValueError):
            return False

    @classmethod
    def read(cls, path: Path) -> "ModelIdentity":
        return cls.model_validate(read_json(path))

    def write(self, path: Path) -> None:
        write_json(path, self.model_dump())

    def record(self) -> dict[str, Any]:
        """For what is shared: it leaves out where the model ran."""
        return {**self.model_dump(exclude={"server", "served_name"}), "fingerprint": self.fingerprint}

    def settings(self) -> GeneratorParams:
        """What names this same model again. It leaves out the server: no bundle decides where code is sent."""
        revision = None if self.is_folder else self.revision
        return GeneratorParams.model_validate({"model": self.model, "revision": revision, "format": self.format})

    def tuned_into(self, folder: Path) -> "ModelIdentity":
        place = {"model": str(folder), "is_folder": True, "revision": digest(folder_digests(folder))}
        return self.model_copy(update=place)

    def folder(self, with_weights: bool = False) -> Path:
        if not self.is_folder:
            return _download(self.model, self.revision, with_weights)
        if not Path(self.model).is_dir():
            raise InputError(f"The model's folder {self.model} does not exist.")
        return Path(self.model)

    def load_tokenizer(self) -> PlainTokenizer:
        """Without the model's files, the starter's tokenizer counts its budget, and its server is sent text."""
        if self.revision:
            return read_tokenizer(self.folder())
        return PlainTokenizer.stand_in(STARTER_FOLDER / SAVED_TOKENIZER, FORMATS[self.format].special_tokens)

    def renderer(self, prompt: PromptParams) -> Renderer:
        return Renderer(self.load_tokenizer(), FORMATS[self.format], prompt, self.context)


def identify(
    params: ModelParams,
    mode: str,
    device: str,
    format_setting: str,
    *,
    served: bool = False,
    known: ModelIdentity | None = None,
) -> ModelIdentity:
    """Pin a model, fetching it if need be. A `served` model's weights are on its server, so they are not fetched.

    `known` is what the name stood for last time. If it still does, transformers need not be imported to check it.
    """
    if not served:
        require_libraries("A generator that runs here", MODEL_LIBRARIES, _USE_A_SERVER)
    is_folder = Path(params.model).expanduser().is_dir()
    if not is_folder and params.model.startswith((".", "/", "~")):
        raise InputError(f"The model's folder {params.model} does not exist.")
    folder = Path(params.model).expanduser() if is_folder else _download(params.model, params.revision, not served)
    weights = _weight_files(folder)
    if not (folder / "config.json").is_file() or not (weights or served):
        raise InputError(f"{params.model} is not a transformers model: it needs config.json, weights and a tokenizer.")
    try:
        revision = folder_revision(folder) if is_folder else folder.name
        is_known = known and known.revision == revision and known.backend in ("cpu", "cuda")
        context = known.context if known and is_known else _context_length(folder, served)
        tokenizer = read_tokenizer(folder)
        parameters = 0 if served else sum(map(_count_parameters, weights))
    except (OSError, ValueError, struct.error) as error:
        raise InputError(f"Cannot load {params.model}: {_first_line(error)}") from error
    form = choose_format(params.model, params.format, mode, format_setting, tokenizer.has_fim_markers)
    if (precision := params.precision) == "auto":
        precision = "bf16" if served else hardware.fastest_precision(device)
    return ModelIdentity(
        model=str(folder.resolve()) if is_folder else params.model,
        revision=revision,
        is_folder=is_folder,
        tokenizer=tokenizer.fingerprint,
        format=form.name,
        precision=precision,
        backend="openai" if served else hardware.device_type(device),
        context=context or DEFAULT_CONTEXT,
        parameters=parameters,
    )


def _context_length(folder: Path, served: bool) -> int | None:
    """transformers also refuses an architecture that it cannot run. A server's model must not need transformers."""
    if not served:
        from transformers import AutoConfig

        config = AutoConfig.from_pretrained(folder, trust_remote_code=False).get_text_config()
        return getattr(config, "max_position_embeddings", None)
    document = json.loads((folder / "config.json").read_bytes())
    document = document.get("text_config") or document
    return document.get("max_position_embeddings") or document.get("n_positions")


def folder_revision(folder: Path) -> str:
    return digest([file_digest(path) for path in (folder / "config.json", *_weight_files(folder))])


def read_tokenizer(folder: Path) -> PlainTokenizer:
    if (folder / TOKENIZER_FILE).is_file():
        files = (folder / name for name in (TOKENIZER_FILE, *TOKENIZER_SETTINGS))
        return _parsed_tokenizer(folder, tuple(file.is_file() and file_digest(file) for file in files))
    return _rebuilt_tokenizer(folder)


@lru_cache(maxsize=2)
def _parsed_tokenizer(folder: Path, digests: tuple[str | bool, ...]) -> PlainTokenizer:
    """A start needs it several times, and a large one takes a second to parse. `digests` tell when it changes."""
    return PlainTokenizer.from_folder(folder)


@cache
def _fingerprints(folder: Path, current: str) -> set[str]:
    """Both fingerprints of the folder's tokenizer. With `current` in its key, the cache notices a new tokenizer."""
    return {current, _rebuilt_tokenizer(folder).fingerprint}


def _rebuilt_tokenizer(folder: Path) -> PlainTokenizer:
    require_libraries(f"A model without {TOKENIZER_FILE}", ("transformers",))
    from transformers import AutoTokenizer

    return PlainTokenizer.from_transformers(AutoTokenizer.from_pretrained(folder, trust_remote_code=False))


def _download(name: str, revision: str | None, with_weights: bool) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache
    from huggingface_hub.utils import disable_progress_bars

    try:
        if isinstance(try_to_load_from_cache(name, "config.json", revision=revision), str):
            disable_progress_bars()  # They would only count files that are already here.
        for weights in WEIGHT_FILES:
            patterns = [*DESCRIPTION_FILES, weights] if with_weights else DESCRIPTION_FILES
            folder = Path(snapshot_download(name, revision=revision, allow_patterns=patterns, ignore_patterns="*/*"))
            if not with_weights or any(folder.glob(weights)):
                break
    except (OSError, ValueError) as error:
        raise InputError(f"{name} is not a folder, and cannot be fetched from the hub: {_first_line(error)}") from error
    return folder


def _weight_files(folder: Path) -> list[Path]:
    return next((files for pattern in WEIGHT_FILES if (files := sorted(folder.glob(pattern)))), [])


def _count_parameters(weights: Path) -> int:
    if weights.suffix != ".safetensors":
        return weights.stat().st_size // 2  # That is near enough to plan memory and time.
    with weights.open("rb") as file:
        header = json.loads(file.read(min(*struct.unpack("<Q", file.read(8)), weights.stat().st_size)))
    return sum(math.prod(entry["shape"]) for entry in header.values() if "shape" in entry)


def _first_line(error: Exception) -> str:
    return mask_secrets(str(error).strip().partition("\n")[0])
