"""How long the long stages will take, from the tokens that they read and this machine's matrix-multiply rate."""

import platform
from functools import cache
from pathlib import Path

from codefilter.generators.identity import ModelIdentity
from codefilter.generators.local import hardware
from codefilter.params.schema import Params, RetrieveParams
from codefilter.runtime.storage import digest, read_json, write_json

TOKENS_PER_LINE = 12
TARGET_TOKENS = 20
UTILIZATION = {"cpu": 0.7, "cuda": 0.25}
SECONDS_PER_STAGE = 10  # Each starts its workers, and they load the model.
SECONDS_PER_PROXY_TASK = 0.02
SECONDS_PER_RETRIEVAL = 0.1
# These are costs in forward passes.
GENERATION_PASSES = 1.3  # Decoding adds to reading the prompt.
TRAINING_PASSES = 4.5  # The backward pass costs two, and recomputation and the optimiser the rest.
LAST_LAYERS_PASSES = 2.3  # With train.tuned_layers, the backward pass ends early.
HEAD_DEPTH = 0.65  # A middle head runs about this share of the layers.
CALIBRATION_PASSES = 4  # Unless only the best chunk is kept, the judge reads again to fit the token budget.
# A labelled task is evaluated with this many prompts, since the arms share some.
SHORT_PROMPTS_EVALUATED = 7
LONG_PROMPTS_EVALUATED = 2


def write_estimate(path: Path, params: Params, generator: ModelIdentity, base_model: ModelIdentity | None) -> None:
    """Timing the machine takes over a second, so an estimate stands while the work and the machine do."""
    inputs = digest(platform.node(), [part.model_dump_json() for part in (params, generator, base_model) if part])
    if not path.exists() or read_json(path).get("inputs") != inputs:
        write_json(path, {"inputs": inputs, "seconds": estimate_seconds(params, generator, base_model)})


def read_estimate(path: Path) -> dict[str, float]:
    return read_json(path).get("seconds", {}) if path.exists() else {}


def estimate_seconds(params: Params, generator: ModelIdentity, base_model: ModelIdentity | None) -> dict[str, float]:
    """The time of each long stage with nothing cached. A stage that waits for a server has no estimate."""
    tasks, retrieve, device = params.sample.tasks, params.retrieve, params.runtime.device
    labelled_test = min(tasks.test, params.sample.labelled_test_tasks or tasks.test)

    # These are counts of tokens for one task.
    in_file = params.prompt.in_file_tokens + TARGET_TOKENS
    is_aligned = retrieve.retriever in ("aligned", "hybrid")
    chunk = TOKENS_PER_LINE * (retrieve.lines_before + retrieve.lines_after if is_aligned else retrieve.window)
    short_prompt, long_prompt = in_file + chunk, in_file + retrieve.top_k * chunk
    after_chunk = in_file if params.prompt.placement == "before_prefix" else TARGET_TOKENS
    scoring = in_file + (retrieve.top_k + 2 * params.controls.share) * (chunk + after_chunk)
    paper = RetrieveParams()
    full_retrieval = in_file + paper.top_k * paper.window * TOKENS_PER_LINE
    main_arms = full_retrieval + short_prompt * (1 if is_aligned else 2)  # Unlabelled tasks get only these.
    all_arms = (
        SHORT_PROMPTS_EVALUATED * short_prompt + LONG_PROMPTS_EVALUATED * long_prompt + is_aligned * full_retrieval
    )

    @cache
    def flops(precision: str) -> float:
        return hardware.matmul_rate(device, precision) * UTILIZATION[hardware.device_type(device)]

    def seconds(model: ModelIdentity | None, tokens: float) -> float:
        return SECONDS_PER_STAGE + 2 * model.parameters * tokens / flops(model.precision) if model else 0.0

    train = params.train
    passes = (LAST_LAYERS_PASSES if train.tuned_layers else TRAINING_PASSES) * train.epochs * tasks.train
    validated = min(train.validation_tasks, tasks.validation)
    if train.control_head == "output":
        judging = float(long_prompt)
        # A generation sample has about two short prompts.
        training = (passes + train.validations * validated) * (long_prompt + 2 * short_prompt)
    else:
        judging = HEAD_DEPTH * (in_file + retrieve.top_k * (chunk + after_chunk))
        training = (passes + (train.validations + 1) * validated) * short_prompt + tasks.train * judging
    calibrated = tasks.validation * (1 if params.filter.keep == "best" else CALIBRATION_PASSES)
    proxy = SECONDS_PER_PROXY_TASK * train.proxy_tasks if "light" in train.judges else 0
    estimate = {
        "train": seconds(base_model, training) + proxy,
        "calibrate": seconds(base_model, calibrated * judging),
    }
    if generator.server:
        return estimate
    labelled = tasks.validation if params.evaluate.split == "validation" else labelled_test
    unlabelled = getattr(tasks, params.evaluate.split) - labelled
    generating = seconds(generator, GENERATION_PASSES * (labelled * all_arms + unlabelled * main_arms))
    retrieving = SECONDS_PER_RETRIEVAL * (labelled + unlabelled)
    return {
        "score": seconds(generator, (tasks.train + tasks.validation + labelled_test) * scoring),
        **estimate,
        "evaluate": retrieving + generating + seconds(base_model, labelled * judging),
    }
