"""Judges by name: loading one from its files, here or in every worker."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from codefilter.bundle.bundle import LIGHT_MODEL, TOKEN_MODEL, Bundle
from codefilter.errors import InputError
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
    min_legal_probability: float = 0
    probes: list[float] = field(default_factory=list)

    @classmethod
    def of(cls, bundle: Bundle, name: JudgeName | None = None) -> "JudgeFiles":
        manifest = bundle.manifest
        name = name or manifest.judge
        if name not in manifest.policies:
            raise InputError(f"This bundle has no {name} judge; it has {', '.join(manifest.policies)}.")
        floor = manifest.policies[name].min_legal_probability
        return cls(name, bundle.folder, manifest.base_model, manifest.prompt, floor, manifest.token_model_probes)

    def token_model(self, runtime: RuntimeParams) -> ModelIdentity:
        """The trained control-token model, as a generator on this machine."""
        if self.base_model is None:
            raise InputError("This bundle has no control-token model: add tokens to train.judges, and run again.")
        folder = self.folder / TOKEN_MODEL
        precision = "fp32" if self.base_model.precision == "fp32" else hardware.fastest_precision(runtime.device)
        place = {"model": str(folder), "is_folder": True, "revision": digest(folder_digests(folder))}
        return self.base_model.model_copy(
            update={**place, "precision": precision, "backend": hardware.device_type(runtime.device)}
        )

    def load(self, runtime: RuntimeParams) -> Judge:
        """With `runtime.judge_server`, a control-token judge runs there, if the server answers as these weights do."""
        if self.name == "light":
            from codefilter.filtering.light_judge import LightJudge

            return LightJudge.load(self.folder / LIGHT_MODEL, self.prompt)
        model = self.token_model(runtime)
        if runtime.judge_server:
            from codefilter.generators.remote import served_as

            return self.on(served_as(model.model_copy(update={"probes": self.probes}), runtime.judge_server, runtime))
        return self.on(load_generator(model, runtime))

    def on(self, model: Generator) -> TokenJudge:
        """This judge, with its control-token model already running."""
        assert self.base_model is not None
        renderer = Renderer(model.tokenizer, FORMATS[self.base_model.format], self.prompt, self.base_model.context)
        return TokenJudge(model, renderer, self.min_legal_probability, batched=self.name == "tokens-batched")


def map_with_judge(
    function: Callable[[Judge, Shard], Result], shards: Iterable[Shard], files: JudgeFiles, runtime: RuntimeParams
) -> Iterator[Result]:
    if files.name == "light":
        return map(partial(function, files.load(runtime)), shards)
    return map_with_generator(partial(_call, function, files), shards, files.token_model(runtime), runtime)


def _call(function: Callable[[Judge, Shard], Result], files: JudgeFiles, model: Generator, shard: Shard) -> Result:
    return function(files.on(model), shard)
