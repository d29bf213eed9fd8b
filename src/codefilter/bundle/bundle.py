"""A bundle's files.

bundle.json       settings, thresholds, and the SHA-256 of every other file; its own hash is the bundle's
provenance.json   where the labels came from, with a sketch of each repository that was learned from
README.md         the model card
calibration.json  curves and sweeps, on validation data
generator.json.gz the generator's tokenizer, to count a budget without the generator
light/            the light judge: LightGBM's text files, and its heads
tokens/           the control-token model, in the Hugging Face layout, and its middle head if it has one
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from pydantic import Field

from codefilter.bundle.calibration import Calibration
from codefilter.bundle.provenance import Provenance
from codefilter.errors import InputError
from codefilter.generators.identity import ModelIdentity
from codefilter.installation import STARTER_FOLDER
from codefilter.languages import language_name, with_relatives
from codefilter.params.file import with_settings
from codefilter.params.schema import ControlHead, FilterParams, JudgeName, Params, Policy, PromptParams, RetrieveParams
from codefilter.params.yaml_file import validate
from codefilter.prompt_formats import FORMATS
from codefilter.prompts.renderer import Renderer
from codefilter.prompts.tokenizer import SAVED_TOKENIZER, PlainTokenizer
from codefilter.runtime.documents import Document
from codefilter.runtime.storage import file_digest, folder_digests, read_json, write_json

MANIFEST = "bundle.json"
PROVENANCE = "provenance.json"
CALIBRATION = "calibration.json"
# The registry's copy is also an MLflow model. A version's tags hold these files' hashes, and none is read here.
MLFLOW_FILES = {"MLmodel", "conda.yaml", "python_env.yaml", "requirements.txt", "registered_model_meta"}
MLFLOW_FILES |= {"input_example.json", "serving_input_example.json"}
GENERATOR_TOKENIZER = SAVED_TOKENIZER
INFILL_WINDOW = 1024  # The starter gives a model that fills in the middle this many tokens of the edited file.


class UnreadableBundleError(InputError):
    """Its manifest is damaged, or from a later release."""


class Manifest(Document):
    judge: JudgeName  # This one is served.
    policies: dict[JudgeName, Policy]
    languages: list[str]
    retrieve: RetrieveParams
    prompt: PromptParams
    generator: ModelIdentity  # Its likelihoods made the labels.
    base_model: ModelIdentity | None
    control_head: ControlHead = "output"
    # These scores identify either model on a server.
    generator_probes: list[float]
    token_model_probes: list[float]
    files: dict[str, str] = Field(default_factory=dict)

    @property
    def has_control_tokens(self) -> bool:
        """Whether they are in the tuned model's vocabulary and prompts."""
        return self.control_head == "output"

    @property
    def has_paper_candidates(self) -> bool:
        """Whether its own candidates, as it shows them, are the paper's full retrieval."""
        retrieve = self.retrieve
        return retrieve.retriever == "jaccard" and not retrieve.edited_file and self.prompt.chunk_style == "comment"


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    hash: str
    forgotten: tuple[str, ...] = ()  # `find_bundle` lists here the forgotten repositories that it learned from.

    @classmethod
    def open(cls, folder: Path) -> "Bundle":
        path = folder / MANIFEST
        if not path.is_file():
            raise InputError(f"{folder} is not a bundle: it has no {MANIFEST}.")
        try:
            return cls(folder.resolve(), validate(Manifest, read_json(path), str(path)), file_digest(path))
        except InputError as error:
            raise UnreadableBundleError(str(error)) from None

    @classmethod
    def seal(cls, folder: Path, manifest: Manifest) -> "Bundle":
        """Finish a folder that holds all the other files."""
        files = {name: sha for name, sha in folder_digests(folder).items() if name != MANIFEST}
        document = manifest.model_dump(exclude={"generator": {"server", "served_name"}})
        write_json(folder / MANIFEST, {**document, "files": files})
        return cls.open(folder)

    def changed_files(self) -> list[str]:
        """The files that are missing, added or not as they were sealed."""
        found, sealed = folder_digests(self.folder), {**self.manifest.files, MANIFEST: self.hash}
        # A file manager's or a download's hidden files are never read.
        names = {name for name in found if not any(part.startswith(".") for part in name.split("/"))}
        names = (names - MLFLOW_FILES) | set(sealed)
        return sorted(name for name in names if found.get(name) != sealed.get(name))

    def verified(self) -> "Bundle":
        if changed := self.changed_files():
            raise InputError(f"The bundle {self.folder} is damaged: {', '.join(changed)} changed since it was made.")
        return self

    @property
    def is_starter(self) -> bool:
        return self.folder == STARTER_FOLDER

    def fitted_to(self, generator: ModelIdentity, settings: Iterable[str]) -> "Bundle":
        """The starter serves any generator, so its prompt follows that and the settings. Other filters keep theirs."""
        if not self.is_starter:
            return self
        prompt = self.manifest.prompt
        if FORMATS[generator.format].can_infill(generator.model):
            window = min(INFILL_WINDOW, generator.context // 4)
            prompt = prompt.model_copy(update={"mode": "fim", "in_file_tokens": window})
        prompt = with_settings(Params(prompt=prompt), settings).prompt
        if prompt.mode == "fim" and FORMATS[generator.format].fim is None:
            raise InputError(f"{generator.model} cannot fill in the middle: leave prompt.mode as it is.")
        return replace(self, manifest=self.manifest.model_copy(update={"prompt": prompt}))

    def is_labelled_for(self, generator: ModelIdentity) -> bool:
        return generator.computes_as(self.manifest.generator, self.manifest.generator_probes)

    def policy(self, judge: str | None = None) -> Policy:
        """The calibrated policy of a judge, by default of the served one."""
        policies, judge = self.manifest.policies, judge or self.manifest.judge
        if judge not in policies:
            raise InputError(f"This bundle has no {judge} judge; it has {', '.join(policies)}.")
        return policies[judge]

    def adapt(self, params: Params, settings: Iterable[str], judge: JudgeName | None = None) -> Params:
        """`params` with this bundle's own sections, then the `KEY=VALUE` settings, which may change only its policy."""
        manifest = self.manifest
        sections = {
            "ingest": params.ingest.model_copy(update={"languages": manifest.languages}),
            "retrieve": manifest.retrieve,
            "prompt": manifest.prompt,
            "filter": FilterParams.of(self.policy(judge)),
        }
        params = with_settings(params.model_copy(update=sections), settings)
        self.require_mode(params.prompt.mode)
        if (params.retrieve, params.prompt) != (manifest.retrieve, manifest.prompt):
            raise InputError("A filter knows only the retriever and prompt that it was labelled with: train anew.")
        return params

    def require_mode(self, mode: str) -> None:
        if mode != self.manifest.prompt.mode:
            raise InputError(
                f"This filter was labelled for {self.manifest.prompt.mode}; for {mode}, label and train anew."
            )

    def require_language(self, path: str) -> None:
        if (language := language_name(path)) and language not in with_relatives(self.manifest.languages):
            raise InputError(f"This filter was labelled for {', '.join(self.manifest.languages)}, not {language}.")

    @cached_property
    def provenance(self) -> Provenance:
        return Provenance.read(self.folder / PROVENANCE)

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration.read(self.folder / CALIBRATION)

    @property
    def renderer(self) -> Renderer:
        """The renderer of the generator that made the labels."""
        generator = self.manifest.generator
        return _renderer(self.folder, generator.tokenizer, generator.format, self.manifest.prompt, generator.context)


@lru_cache(maxsize=2)
def _renderer(folder: Path, fingerprint: str, format_name: str, prompt: PromptParams, context: int) -> Renderer:
    """Cached for the process, since a worker is sent the bundle with every shard. The fingerprint is only a key."""
    path = folder / GENERATOR_TOKENIZER
    tokenizer = PlainTokenizer.load(path if path.exists() else path.with_suffix(""))  # Release 0.1.0 did not compress.
    return Renderer(tokenizer, FORMATS[format_name], prompt, context)
