"""Every parameter, and its value where a profile is silent. A field's docstring is its comment in `params.yaml`."""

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


def _one_of(table: Collection[str], *others: str, without: str = "") -> BeforeValidator:
    """Validate like a `Literal` of the table's keys, so that a new entry needs no change here."""

    def check(name: object) -> object:
        choices = [choice for choice in (*others, *table) if choice != without]
        if name not in choices:
            raise PydanticKnownError("literal_error", {"expected": ", ".join(map(repr, choices))})
        return name

    return BeforeValidator(check)


FormatName = Annotated[str, _one_of(FORMATS, "auto")]
JudgeName = Annotated[str, _one_of(JUDGES)]
ServerUrl = Annotated[str, AfterValidator(_plain_url)]
ModelName = Annotated[str, _matching(r"\w[\w.-]*", "a name of letters, digits, dots, hyphens and underscores")]
RayAddress = Annotated[str, _matching(r"(ray://)?[\w.:\[\]-]+:\d{1,5}", "HOST:PORT, or ray://HOST:PORT")]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @field_validator("*", mode="wrap")
    @classmethod
    def _refuse_bool_as_number(cls, value: object, validate: ValidatorFunctionWrapHandler) -> object:
        """Pydantic would read `top_k: true` as 1."""
        validated = validate(value)
        if isinstance(value, bool) and not isinstance(validated, bool):
            raise ValueError("must be a number, not true or false")
        return validated


class IngestParams(Section):
    languages: list[str] = Field(default=["python"], min_length=1)
    """Each brings its relatives."""
    exclude: list[str] = []
    """Further paths to leave out, as paths or .gitignore patterns."""
    include: list[str] = []
    """Paths to keep even if they are ignored or look vendored or generated. exclude wins."""
    max_file_bytes: Count = 1_000_000
    """A larger file is left out."""
    max_repository_bytes: Count = 200_000_000
    """A repository with more source text is refused."""

    @field_validator("languages")
    @classmethod
    def _check_languages(cls, names: list[str]) -> list[str]:
        if unknown := set(names) - set(LANGUAGES):
            raise ValueError(f"unknown language {min(unknown)}; choose from {', '.join(LANGUAGES)}")
        return names


class DedupParams(Section):
    file_similarity: float = Field(default=0.8, ge=0.5, le=1)
    """Two files with at least this Jaccard similarity are near copies."""
    fork_share: float = Field(default=0.5, gt=0, le=1)
    """Two repositories are forks if one has copies of this share of the other."""


class SplitParams(Section):
    train: Share = 0.55
    validation: Share = 0.15
    test: Share = 0.30

    @model_validator(mode="after")
    def _check_sum(self) -> Self:
        if abs(self.train + self.validation + self.test - 1) > 1e-6:
            raise ValueError("train, validation and test must add up to 1")
        return self


class LeakageParams(Section):
    benchmarks: list[str] = []
    """The code in these JSON Lines files or folders is kept out of the corpus."""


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
    def _check_any_weight(self) -> Self:
        if not any(self.model_dump().values()):
            raise ValueError("at least one kind needs a weight above 0")
        return self


class SampleParams(Section):
    seed: int = 0
    tasks: TaskCounts = TaskCounts()
    """The number of completion tasks to sample from each split."""
    labelled_test_tasks: Count | None = None
    """This many test tasks are labelled and run in every arm. null means all."""
    kinds: KindWeights = KindWeights()
    """The relative weight of each kind of target."""
    inside_line: Share = 0.25
    """This share of line and API tasks has its cursor in the middle of a line."""
    nothing_below: Share = 0
    """This share of training and validation tasks has no text below its cursor."""
    max_target_tokens: int = Field(default=48, ge=4)
    """A longer target is not used."""


class RetrieveParams(Section):
    retriever: Annotated[str, _one_of(RETRIEVERS)] = "jaccard"
    """The retriever that finds candidates: jaccard, aligned, symbols, dense or hybrid."""
    edited_file: bool = False
    """Candidates also come from what the prompt leaves out of the edited file."""
    top_k: Count = 10
    """The number of candidate chunks for each cursor."""
    window: Count = 10
    """The number of lines in a chunk of jaccard or dense."""
    stride: Count = 5
    """The number of lines from the start of one window to the next."""
    query_lines: Count = 10
    """jaccard and dense use this many lines before the cursor as their query."""
    lines_before: Count = 10
    """A chunk of aligned shows this many lines before the predicted line."""
    lines_after: Count = 5
    """aligned shows this many lines from the predicted line, and symbols from a definition."""
    hybrid: list[Annotated[str, _one_of(RETRIEVERS, without="hybrid")]] = Field(
        default=["aligned", "symbols", "jaccard"], min_length=1
    )
    """The hybrid retriever merges the results of these."""
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    """The model that dense uses: a Hugging Face id or a folder."""
    revision: str | None = None
    """The encoder's commit, branch or tag. null means the latest."""

    @model_validator(mode="after")
    def _check_stride(self) -> Self:
        if self.stride > self.window:
            raise ValueError("stride must not exceed window, or some lines could never be retrieved")
        return self


class ControlParams(Section):
    share: float = Field(default=0.5, gt=0, le=1)
    """This share of tasks is also scored with a chunk that holds the answer, and with an unrelated one."""


class ModelParams(Section):
    model: str = Field(default="HuggingFaceTB/SmolLM2-135M", min_length=1)
    """A Hugging Face id or a folder."""
    revision: str | None = None
    """The model's commit, branch or tag. null means the latest."""
    format: FormatName = "auto"
    """The prompt format. auto recognises the supported model families by name."""
    precision: Precision = "auto"
    """auto, bf16 or fp32. auto means bf16 where the hardware supports it."""


class GeneratorParams(ModelParams):
    server: ServerUrl | None = None
    """A vLLM server's URL, with its key in CODEFILTER_API_KEY. null runs the model locally."""
    served_name: str | None = None
    """The model's name on that server, if it differs."""


class PromptParams(Section):
    mode: Mode = "left_to_right"
    """The prompt is left_to_right, or fim (fill in the middle), which also shows the suffix."""
    placement: Literal["before_prefix", "after_suffix"] = "before_prefix"
    """Chunks go before_prefix, or after_suffix, which needs fim."""
    chunk_style: Literal["comment", "code"] = "comment"
    """Without file markers, a chunk before the prefix is a comment or plain code."""
    in_file_tokens: int = Field(default=192, ge=8)
    """The token budget for the text around the cursor."""
    suffix_share: float = Field(default=0.25, ge=0, le=0.9)
    """In fim, the suffix gets this share of the in-file tokens."""
    cross_file_tokens: int = Field(default=3072, ge=16)
    """The token budget for all chunks together."""
    chunk_tokens: int = Field(default=512, ge=16)
    """A longer chunk is truncated."""

    @model_validator(mode="after")
    def _check_placement(self) -> Self:
        if self.placement == "after_suffix" and self.mode != "fim":
            raise ValueError("placement after_suffix needs mode fim")
        return self


class LabelParams(Section):
    positive: float = Field(default=0.10, ge=0)
    """A chunk is pos if it raises the target's log-likelihood by more than this share."""
    negative: float = Field(default=-0.05, le=0)
    """A chunk is neg if the relative change is below this."""
    floor: float = Field(default=0.1, ge=0)
    """A change of fewer nats than this is always neu."""


class Bounds(Section):
    min: Share
    max: Share

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.min > self.max:
            raise ValueError("min must not exceed max")
        return self


class QualityParams(Section):
    pos: Bounds = Bounds(min=0.03, max=0.5)
    """The allowed share of pos labels."""
    neg: Bounds = Bounds(min=0.01, max=0.5)
    """The allowed share of neg labels."""
    neu: Bounds = Bounds(min=0.2, max=1)
    """The allowed share of neu labels."""
    min_rows: Count = 50
    """Each split needs at least this many labels."""
    min_class_examples: int = Field(default=5, ge=0)
    """The training split needs at least this many labels of each class."""
    max_repository_share: Share = 0.6
    """No repository may have a larger share of all labels."""
    min_answer_positive: Share = 0.8
    """At least this share of the control chunks that hold the answer must be pos."""


ControlHead = Literal["output", "middle"]


class TrainParams(Section):
    judges: list[JudgeName] = Field(default=["light", "tokens"], min_length=1)
    """Any of light, tokens and tokens-batched. The first is served unless another beats it."""
    proxy_tasks: int = Field(default=3000, ge=50)
    """Unlabelled tasks used to pre-train the light judge. The keys below are for tokens."""
    control_head: ControlHead = "output"
    """output teaches the paper's control tokens. middle reads the answers off a middle layer."""
    method: Literal["full", "lora"] = "full"
    """full fine-tunes every weight, and lora trains low-rank adapters."""
    lora_rank: Count = 16
    tuned_layers: Count | None = None
    """Only this many of the last layers are tuned, and what writes control tokens. null means all."""
    epochs: Count = 1
    learning_rate: float = Field(default=1e-4, gt=0)
    warmup: float = Field(default=0.05, ge=0, lt=1)
    """The learning rate warms up over this share of the steps."""
    batch_size: Count = 2
    """The number of samples in one optimiser step."""
    micro_batch_size: Count = 1
    """The number of samples in one forward pass."""
    validations: Count = 1
    """Training is validated this often. The best weights are kept, and two misses in a row end it."""
    validation_tasks: Count = 500
    """At most this many validation tasks are used for that."""
    max_tokens: int = Field(default=4096, ge=64)
    """The maximum length of a training sample."""
    activation_tokens: int = Field(default=768, ge=0)
    """A longer pass uses activation checkpointing to fit the same memory. 0 means always."""
    control_weight: float = Field(default=2.0, gt=0)
    """The loss weight of control tokens, relative to the target's tokens."""
    enough_gain: float = Field(default=0.8, gt=0, le=1)
    """<EC> follows the first pos chunk that has this share of the best chunk's gain."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    deepspeed: Literal["zero2", "zero3"] | None = None
    """zero2 or zero3 shards training over several processes. null uses one process."""

    @model_validator(mode="after")
    def _check_batch_sizes(self) -> Self:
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
    keep: Literal["best", "positive", "non_negative"] = "positive"
    """best keeps the likeliest pos chunk, positive all of them, and non_negative neu too."""
    min_legal_probability: Share = 0.05
    """With less probability on the legal control tokens, no chunk is used."""


class Policy(_Admission):
    """The settings that the admission loop runs with."""

    thresholds: Thresholds = Thresholds()


class GivenThresholds(Section):
    more: Share | None = None
    """Another chunk is judged while the probability that more context is needed is above this."""
    pos: Share | None = None
    """A chunk is pos if its probability of pos is above this."""
    neg: Share | None = None
    """Otherwise it is neg if its probability of neg is above this."""


class FilterParams(_Admission):
    thresholds: GivenThresholds = GivenThresholds()
    """A threshold that is null is tuned on validation data."""

    @classmethod
    def of(cls, policy: Policy) -> "FilterParams":
        return cls.model_validate(policy.model_dump())

    def policy(self, tuned: Thresholds) -> Policy:
        thresholds = tuned.model_copy(update=self.thresholds.model_dump(exclude_none=True))
        return Policy(thresholds=thresholds, keep=self.keep, min_legal_probability=self.min_legal_probability)


class CalibrateParams(Section):
    min_examples: Count = 10
    """A threshold is tuned only with this many examples on each side. Otherwise it is 0.3."""
    more_recall: float = Field(default=0.9, gt=0, le=1)
    """The tuned threshold for more must allow this share of the needed retrievals."""
    kept_tokens: Count | None = None
    """A limit on the mean kept tokens per task. null keeps about as many chunks as are pos."""


class EvaluateParams(Section):
    split: Literal["validation", "test"] = "test"
    """The split to evaluate on. Use validation while tuning."""
    max_new_tokens: Count | None = None
    """The length limit of a completion. null means sample.max_target_tokens plus 8."""
    self_generation: bool = True
    """Add an arm in which the control-token model is its own generator."""
    non_negative: bool = False
    """Add an arm in which the filter keeps neu chunks too."""


class RetrainParams(Section):
    tasks: Count = 100
    """The agree command scores this many labelled tasks again with the new generator."""
    min_kappa: Share = 0.6
    """The filter still holds for a new generator if the interval of Cohen's kappa is above this."""
    max_drift: float = Field(default=0.15, gt=0)
    """The limit on the KL divergence of the new label shares from the champion's, in nats."""


class PromoteParams(Section):
    exact_match: float = Field(default=1.0, ge=0)
    """A challenger may lose this many percentage points of exact match."""
    positive_precision: float = Field(default=5.0, ge=0)
    """It may lose this many points of precision on pos chunks."""
    negative_recall: float = Field(default=10.0, ge=0)
    """It may lose this many points of recall on neg chunks."""
    unit_tests: float = Field(default=5.0, ge=0)
    """It may lose this many points of the unit tests' pass rate."""
    tokens: float = Field(default=0.25, ge=0)
    """It may add this share, plus 20 tokens, to the champion's cross-file tokens."""
    latency: float = Field(default=0.25, ge=0)
    """It may add this share, plus 10 ms, to the champion's time to first token."""
    timed_tasks: Count = 60
    """The time to first token is measured on this many tasks."""
    test_commands: dict[str, str] = {}
    """The command that runs each repository's unit tests, by repository name."""


class RegistryParams(Section):
    model: ModelName | None = None
    """The name of the MLflow model and experiment. null makes one up for this workspace."""


class RuntimeParams(Section):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """auto, cpu or cuda. auto uses a GPU if there is one."""
    workers: Count | None = None
    """The number of worker processes. null means one per core, or one per GPU."""
    requests: Count = 4
    """The number of concurrent requests to a vLLM server."""
    judge_server: ServerUrl | None = None
    """The URL of a vLLM server that runs the control-token model for select, complete and serve."""
    ray_address: RayAddress | None = None
    """The HOST:PORT of a Ray cluster to use in place of local processes."""
    checkpoint_minutes: float = Field(default=5, ge=0)
    """Training saves a checkpoint this often."""
    launcher: list[str] = []
    """With train.deepspeed, a command that starts a Python module on several nodes. [] means this node."""


class Params(Section):
    ingest: IngestParams = IngestParams()
    dedup: DedupParams = DedupParams()
    split: SplitParams = SplitParams()
    """The share of repositories in each split."""
    leakage: LeakageParams = LeakageParams()
    sample: SampleParams = SampleParams()
    retrieve: RetrieveParams = RetrieveParams()
    controls: ControlParams = ControlParams()
    generator: GeneratorParams = GeneratorParams()
    """The frozen model whose log-likelihoods make the labels."""
    prompt: PromptParams = PromptParams()
    label: LabelParams = LabelParams()
    quality: QualityParams = QualityParams()
    """The quality gate blocks labels that break these limits."""
    base_model: ModelParams = ModelParams()
    """The model that is fine-tuned into the control-token judge."""
    train: TrainParams = TrainParams()
    filter: FilterParams = FilterParams()
    calibrate: CalibrateParams = CalibrateParams()
    evaluate: EvaluateParams = EvaluateParams()
    retrain: RetrainParams = RetrainParams()
    promote: PromoteParams = PromoteParams()
    """The margins within which a challenger may replace the champion."""
    registry: RegistryParams = RegistryParams()
    runtime: RuntimeParams = RuntimeParams()

    @property
    def max_new_tokens(self) -> int:
        return self.evaluate.max_new_tokens or self.sample.max_target_tokens + 8
