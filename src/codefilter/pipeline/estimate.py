"""How long the long stages will take, from the tokens that they read and this machine's matrix-multiply rate."""

from functools import cache

from codefilter.generators.identity import ModelIdentity
from codefilter.generators.local import hardware
from codefilter.params.schema import Params

TOKENS_PER_LINE = 12
TARGET_TOKENS = 20
UTILIZATION = {"cpu": 0.75, "cuda": 0.25}
SECONDS_PER_PROXY_TASK = 0.02
# The cost of evaluating a task, in forward passes: the arms share some prompts, and decoding adds to each.
SHORT_PROMPTS_EVALUATED = 7
LONG_PROMPTS_EVALUATED = 2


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
    main_arms = long_prompt + 2 * short_prompt  # Unlabelled tasks get only the filter and the two baselines.
    all_arms = SHORT_PROMPTS_EVALUATED * short_prompt + LONG_PROMPTS_EVALUATED * long_prompt

    @cache
    def flops(precision: str) -> float:
        return hardware.matmul_rate(device, precision) * UTILIZATION[hardware.device_type(device)]

    def seconds(model: ModelIdentity | None, tokens: float) -> float:
        return 2 * model.parameters * tokens / flops(model.precision) if model else 0.0

    # A backward pass costs two forward ones, and a generation sample has about two short prompts.
    training = 3 * params.train.epochs * tasks.train * (long_prompt + 2 * short_prompt)
    proxy = SECONDS_PER_PROXY_TASK * params.train.proxy_tasks if "light" in params.train.judges else 0
    estimate = {
        "train": seconds(base_model, training) + proxy,
        "calibrate": seconds(base_model, tasks.validation * long_prompt),
    }
    if generator.server:
        return estimate
    labelled = tasks.validation if params.evaluate.split == "validation" else labelled_test
    unlabelled = getattr(tasks, params.evaluate.split) - labelled
    generating = seconds(generator, labelled * all_arms + unlabelled * main_arms)
    return {
        "score": seconds(generator, (tasks.train + tasks.validation + labelled_test) * scoring),
        **estimate,
        "evaluate": generating + seconds(base_model, labelled * long_prompt),
    }
