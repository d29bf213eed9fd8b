"""Every parameter, with its default (the `quick` profile) and the comment that `params.yaml` shows beside it."""

import re
from collections.abc import Collection
from typing import Annotated, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticKnownError

from codefilter.components import JUDGES, RETRIEVERS
from codefilter.languages import LANGUAGES
from codefilter.prompt_formats import FORMATS

Split = Literal["train", "validation", "test"]
Kind = Literal["line", "api", "chunk", "function"]
Mode = Literal["left_to_right", "fim"]
Precision = Literal["auto", "bf16", "fp32"]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]

SPLITS: tuple[Split, ...] = get_args(Split)


def _plain_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s@?#]+", url):
        raise ValueError("must be an http(s) URL without user, password or query; a key goes in CODEFILTER_API_KEY")
    return url.rstrip("/").removesuffix("/v1")


def _matching(pattern: str, form: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"must be {form}")
        return text

    return AfterValidator(check)


def _key_of(table: Collection[str], *others: str, without: str = "") -> BeforeValidator:
    """As a `Literal` of the table's keys, so that a new entry needs no change here."""

    def check(name: object) -> object:
        choices = [choice for choice in (*others, *table) if choice != without]
        if name not in choices:
            raise PydanticKnownError("literal_error", {"expected": ", ".join(map(repr, choices))})
        return name

    return BeforeValidator(check)


FormatName = Annotated[str, _key_of(FORMATS, "auto")]
JudgeName = Annotated[str, _key_of(JUDGES)]
ServerUrl = Annotated[str, AfterValidator(_plain_url)]
ModelName = Annotated[str, _matching(r"\w[\w.-]*", "a name of letters, digits, dots, hyphens and underscores")]
RayAddress = Annotated[str, _matching(r"(ray://)?[\w.:\[\]-]+:\d{1,5}", "HOST:PORT, or ray://HOST:PORT")]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @field_validator("*", mode="wrap")
    @classmethod
    def _no_truth_value_as_number(cls, value: object, validate: ValidatorFunctionWrapHandler) -> object:
        """Pydantic would read `top_k: true` as 1."""
        checked = validate(value)
        if isinstance(value, bool) and not isinstance(checked, bool):
            raise ValueError("must be a number, not true or false")
        return checked


class IngestParams(Section):
    languages: list[str] = Field(default=["python"], min_length=1)
    exclude: list[str] = []
    """more paths to leave out, as paths or .gitignore patterns"""
    include: list[str] = []
    """paths to keep though they are ignored or look vendored or generated; exclude wins"""
    max_file_bytes: Count = 1_000_000
    max_repository_bytes: Count = 200_000_000
    """of source text; a larger repository is refused"""

    @field_validator("languages")
    @classmethod
    def _known(cls, names: list[str]) -> list[str]:
        if unknown := set(names) - set(LANGUAGES):
            raise ValueError(f"unknown language {min(unknown)}; choose from {', '.join(LANGUAGES)}")
        return names


class DedupParams(Section):
    file_similarity: float = Field(default=0.8, ge=0.5, le=1)
    """Jaccard at which two files are near copies"""
    fork_share: float = Field(default=0.5, gt=0, le=1)
    """share of the smaller repository that a fork has copies of"""


class SplitParams(Section):
    train: Share = 0.55
    validation: Share = 0.15
    test: Share = 0.30

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if abs(self.train + self.validation + self.test - 1) > 1e-6:
            raise ValueError("train, validation and test must add up to 1")
        return self


class LeakageParams(Section):
    benchmarks: list[str] = []
    """JSON Lines files or folders whose code must stay out of the corpus"""


class TaskCounts(Section):
    train: Count = 50
    validation: Count = 20
    test: Count = 30


class KindWeights(Section):
    line: float = Field(default=0.4, ge=0)
    api: float = Field(default=0.4, ge=0)
    chunk: float = Field(default=0.1, ge=0)
    function: float = Field(default=0.1, ge=0)

    @model_validator(mode="after")
    def _some(self) -> Self:
        if not any(self.model_dump().values()):
            raise ValueError("at least one kind needs a weight above 0")
        return self


class SampleParams(Section):
    seed: int = 0
    tasks: TaskCounts = TaskCounts()
    labelled_test_tasks: Count | None = None
    """test tasks that are labelled and run in every arm; null is all"""
    kinds: KindWeights = KindWeights()
    inside_line: Share = 0.25
    """share of line and API cursors that lie inside a line"""
    max_target_tokens: int = Field(default=48, ge=4)


class RetrieveParams(Section):
    retriever: Annotated[str, _key_of(RETRIEVERS)] = "jaccard"
    """jaccard, aligned, symbols, dense or hybrid"""
    top_k: Count = 10
    window: Count = 10
    """lines in a chunk of jaccard or dense"""
    stride: Count = 5
    query_lines: Count = 10
    lines_before: Count = 10
    """that aligned shows of a match"""
    lines_after: Count = 5
    """that aligned shows after a match, and symbols of a definition"""
    hybrid: list[Annotated[str, _key_of(RETRIEVERS, without="hybrid")]] = Field(
        default=["aligned", "symbols", "jaccard"], min_length=1
    )
    """the retrievers that it merges"""
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    """for dense: a Hugging Face id or a folder"""
    revision: str | None = None
    """the encoder's"""

    @model_validator(mode="after")
    def _no_gaps(self) -> Self:
        if self.stride > self.window:
            raise ValueError("stride must not exceed window, or some lines could never be retrieved")
        return self


class ControlParams(Section):
    share: float = Field(default=0.5, gt=0, le=1)
    """of tasks also scored with a chunk that holds the answer, and with an unrelated one"""


class ModelParams(Section):
    model: str = Field(default="HuggingFaceTB/SmolLM2-135M", min_length=1)
    """a Hugging Face id or a folder"""
    revision: str | None = None
    format: FormatName = "auto"
    """the prompt format; auto knows the listed families by name"""
    precision: Precision = "auto"
    """auto is bf16 where the hardware has it"""


class GeneratorParams(ModelParams):
    server: ServerUrl | None = None
    """a vLLM server's URL; null runs the model here. Its key comes from CODEFILTER_API_KEY"""
    served_name: str | None = None
    """the model's name on that server, if it differs"""


class PromptParams(Section):
    mode: Mode = "left_to_right"
    """or fim"""
    placement: Literal["before_prefix", "after_suffix"] = "before_prefix"
    """where chunks go; after_suffix needs fim"""
    in_file_tokens: int = Field(default=192, ge=8)
    suffix_share: float = Field(default=0.25, ge=0, le=0.9)
    """of the in-file tokens, in fim"""
    cross_file_tokens: int = Field(default=3072, ge=16)
    chunk_tokens: int = Field(default=512, ge=16)
    """a longer chunk is cut"""

    @model_validator(mode="after")
    def _placeable(self) -> Self:
        if self.placement == "after_suffix" and self.mode != "fim":
            raise ValueError("placement after_suffix needs mode fim")
        return self


class LabelParams(Section):
    positive: float = Field(default=0.10, ge=0)
    """pos above this relative gain in log-likelihood"""
    negative: float = Field(default=-0.05, le=0)
    floor: float = Field(default=0.1, ge=0)
    """a change of fewer nats is neu"""


class Bounds(Section):
    min: Share
    max: Share

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min > self.max:
            raise ValueError("min must not exceed max")
        return self


class QualityParams(Section):
    pos: Bounds = Bounds(min=0.03, max=0.5)
    """allowed share of labels"""
    neg: Bounds = Bounds(min=0.01, max=0.5)
    neu: Bounds = Bounds(min=0.2, max=1)
    min_rows: Count = 50
    """labels in each split"""
    min_class_examples: int = Field(default=5, ge=0)
    """of each class, in the training split"""
    max_repository_share: Share = 0.6
    """of all labels"""
    min_answer_positive: Share = 0.8
    """share of chunks holding the answer that must be pos"""


class TrainParams(Section):
    judges: list[JudgeName] = Field(default=["light", "tokens"], min_length=1)
    """light, tokens, tokens-batched; the first is served unless another is clearly better on validation data"""
    proxy_tasks: int = Field(default=3000, ge=50)
    """that pre-train light, on labels that cost nothing; the settings below are for tokens"""
    method: Literal["full", "lora"] = "full"
    lora_rank: Count = 16
    epochs: Count = 1
    learning_rate: float = Field(default=1e-4, gt=0)
    warmup: float = Field(default=0.05, ge=0, lt=1)
    batch_size: Count = 2
    """samples a step"""
    micro_batch_size: Count = 1
    """samples a forward pass"""
    max_tokens: int = Field(default=4096, ge=64)
    activation_tokens: int = Field(default=768, ge=0)
    """a longer pass recomputes some layers, and takes no more memory than this many; 0 recomputes all"""
    control_weight: float = Field(default=2.0, gt=0)
    enough_gain: float = Field(default=0.8, gt=0, le=1)
    """<EC> follows the first positive with this share of the best gain"""
    seed: int = Field(default=0, ge=0, lt=2**32)
    deepspeed: Literal["zero2", "zero3"] | None = None
    """shard training over processes; null is one process"""

    @model_validator(mode="after")
    def _whole_batches(self) -> Self:
        if self.batch_size % self.micro_batch_size:
            raise ValueError("batch_size must be a multiple of micro_batch_size")
        return self

    @property
    def has_token_model(self) -> bool:
        return any(JUDGES[judge].is_language_model for judge in self.judges)


class Thresholds(Section):
    more: Share = 0.3
    pos: Share = 0.3
    neg: Share = 0.3


class _Admission(Section):
    keep: Literal["positive", "non_negative"] = "positive"
    min_legal_probability: Share = 0.05
    """with less on the legal tokens, fall back to the in-file context"""


class Policy(_Admission):
    """What the admission loop runs with."""

    thresholds: Thresholds = Thresholds()


class GivenThresholds(Section):
    more: Share | None = None
    pos: Share | None = None
    neg: Share | None = None


class FilterParams(_Admission):
    thresholds: GivenThresholds = GivenThresholds()
    """null is tuned on validation data"""

    @classmethod
    def of(cls, policy: Policy) -> "FilterParams":
        return cls.model_validate(policy.model_dump())

    def policy(self, tuned: Thresholds) -> Policy:
        thresholds = tuned.model_copy(update=self.thresholds.model_dump(exclude_none=True))
        return Policy(thresholds=thresholds, keep=self.keep, min_legal_probability=self.min_legal_probability)


class CalibrateParams(Section):
    min_examples: Count = 10
    """of a decision's yes and of its no, to tune it; with fewer it is 0.3"""
    more_recall: float = Field(default=0.9, gt=0, le=1)
    """share of needed retrievals that the tuned threshold must allow"""
    kept_tokens: Count | None = None
    """a mean to stay within; null keeps about as many chunks as are pos"""


class EvaluateParams(Section):
    split: Literal["validation", "test"] = "test"
    """use validation while tuning"""
    max_new_tokens: Count | None = None
    """null is 8 more than sample.max_target_tokens"""
    self_generation: bool = True
    """add an arm in which the control-token model is its own generator"""
    non_negative: bool = False
    """add an arm in which the filter keeps neu too"""


class RetrainParams(Section):
    tasks: Count = 100
    """labelled tasks that agree scores again"""
    min_kappa: Share = 0.6
    """the filter holds for a new generator if kappa's interval lies above this"""
    max_drift: float = Field(default=0.15, gt=0)
    """KL divergence of a new generator's label shares from the champion's, in nats"""


class PromoteParams(Section):
    exact_match: float = Field(default=1.0, ge=0)
    """points that a challenger may lose"""
    positive_precision: float = Field(default=5.0, ge=0)
    negative_recall: float = Field(default=10.0, ge=0)
    unit_tests: float = Field(default=5.0, ge=0)
    tokens: float = Field(default=0.25, ge=0)
    """share that it may add to the champion's cross-file tokens, besides 20 tokens"""
    latency: float = Field(default=0.25, ge=0)
    """share that it may add to the champion's time to first token, besides 10 ms"""
    timed_tasks: Count = 60
    test_commands: dict[str, str] = {}
    """by repository, the command that runs its unit tests"""


class RegistryParams(Section):
    model: ModelName | None = None
    """the registered model and experiment; null makes a name for this copy of the workspace"""


class RuntimeParams(Section):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    workers: Count | None = None
    """null is one a core, or one a GPU"""
    requests: Count = 4
    """sent to a vLLM server at once"""
    judge_server: ServerUrl | None = None
    """a vLLM server that holds the bundle's control-token model, for select, complete and serve"""
    ray_address: RayAddress | None = None
    """HOST:PORT of a Ray cluster to join, in place of local processes"""
    checkpoint_minutes: float = Field(default=5, ge=0)
    """between training checkpoints"""
    launcher: list[str] = []
    """with train.deepspeed, a command that starts a Python module on several nodes; empty is this node"""


class Params(Section):
    ingest: IngestParams = IngestParams()
    dedup: DedupParams = DedupParams()
    split: SplitParams = SplitParams()
    leakage: LeakageParams = LeakageParams()
    sample: SampleParams = SampleParams()
    retrieve: RetrieveParams = RetrieveParams()
    controls: ControlParams = ControlParams()
    generator: GeneratorParams = GeneratorParams()
    """the frozen model whose likelihoods make the labels"""
    prompt: PromptParams = PromptParams()
    label: LabelParams = LabelParams()
    quality: QualityParams = QualityParams()
    base_model: ModelParams = ModelParams()
    """the model that is trained into the filter"""
    train: TrainParams = TrainParams()
    filter: FilterParams = FilterParams()
    calibrate: CalibrateParams = CalibrateParams()
    evaluate: EvaluateParams = EvaluateParams()
    retrain: RetrainParams = RetrainParams()
    promote: PromoteParams = PromoteParams()
    registry: RegistryParams = RegistryParams()
    runtime: RuntimeParams = RuntimeParams()

    @property
    def max_new_tokens(self) -> int:
        return self.evaluate.max_new_tokens or self.sample.max_target_tokens + 8
