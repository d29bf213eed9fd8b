"""Judges by name: loading one from its files, here or in every worker."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from codefilter.bundle.bundle import TOKEN_MODEL, Bundle
from codefilter.filtering.judge import Judge
from codefilter.filtering.token_judge import TokenJudge
from codefilter.generators import hardware
from codefilter.generators.formats import FORMATS
from codefilter.generators.identity import ModelIdentity
from codefilter.generators.interface import Generator
from codefilter.generators.loading import load_generator, map_with_generator
from codefilter.generators.prompts import Renderer
from codefilter.params.schema import JudgeName, PromptParams, RuntimeParams
from codefilter.storage import digest, folder_digests

Shard = TypeVar("Shard")
Result = TypeVar("Result")


@dataclass(frozen=True)
class JudgeFiles:
    """A judge on disk, in a bundle or as `train` left it."""

    name: JudgeName
    folder: Path
    base_model: ModelIdentity | None
    prompt: PromptParams
    min_legal_probability: float

    @classmethod
    def of(cls, bundle: Bundle, name: JudgeName | None = None) -> "JudgeFiles":
        manifest = bundle.manifest
        name = name or manifest.judge
        return cls(
            name, bundle.folder, manifest.base_model, manifest.prompt, manifest.policies[name].min_legal_probability
        )

    def token_model(self, runtime: RuntimeParams) -> ModelIdentity:
        """The trained control-token model, as a generator on this machine."""
        assert self.base_model is not None
        folder = self.folder / TOKEN_MODEL
        precision = "fp32" if self.base_model.precision == "fp32" else hardware.fastest_precision(runtime.device)
        place = {"model": str(folder), "is_folder": True, "revision": digest(folder_digests(folder))}
        return self.base_model.model_copy(
            update={**place, "precision": precision, "backend": hardware.device_type(runtime.device)}
        )

    def load(self, runtime: RuntimeParams) -> Judge:
        return self.on(load_generator(self.token_model(runtime), runtime))

    def on(self, model: Generator) -> TokenJudge:
        """This judge, with its control-token model already running, here or on a server."""
        assert self.base_model is not None
        renderer = Renderer(model.tokenizer, FORMATS[self.base_model.format], self.prompt, self.base_model.context)
        return TokenJudge(model, renderer, self.min_legal_probability, batched=self.name == "tokens-batched")


def map_with_judge(
    function: Callable[[Judge, Shard], Result], shards: Iterable[Shard], files: JudgeFiles, runtime: RuntimeParams
) -> Iterator[Result]:
    return map_with_generator(partial(_call, function, files), shards, files.token_model(runtime), runtime)


def _call(function: Callable[[Judge, Shard], Result], files: JudgeFiles, model: Generator, shard: Shard) -> Result:
    return function(files.on(model), shard)
