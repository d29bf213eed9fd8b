"""How long the long stages will take, from the tokens that they read and this machine's matrix-multiply rate."""

from functools import cache

from codefilter.generators.identity import ModelIdentity
from codefilter.generators.local import hardware
from codefilter.params.schema import Params

TOKENS_A_LINE = 12
TARGET_TOKENS = 20
SHARE_OF_PEAK = {"cpu": 0.75, "cuda": 0.25}
SECONDS_A_PROXY_TASK = 0.02
# In passes over one prompt's tokens: the arms share some prompts, and decoding adds to each.
SHORT_PROMPTS_EVALUATED = 7
LONG_PROMPTS_EVALUATED = 2


def estimate_seconds(params: Params, generator: ModelIdentity, base_model: ModelIdentity | None) -> dict[str, float]:
    """With nothing cached. A stage that waits for a server has no estimate."""
    tasks, in_file = params.sample.tasks, params.prompt.in_file_tokens + TARGET_TOKENS
    test = min(tasks.test, params.sample.labelled_test_tasks or tasks.test)
    retrieve = params.retrieve
    is_aligned = retrieve.retriever in ("aligned", "hybrid")
    chunk = TOKENS_A_LINE * (retrieve.lines_before + retrieve.lines_after if is_aligned else retrieve.window)
    everything = in_file + retrieve.top_k * chunk
    prompts = retrieve.top_k + 2 * params.controls.share
    labelling = in_file + prompts * (chunk + (in_file if params.prompt.placement == "before_prefix" else TARGET_TOKENS))
    evaluated, judged = (tasks.validation,) * 2 if params.evaluate.split == "validation" else (tasks.test, test)
    device = params.runtime.device
    rate = cache(
        lambda precision: hardware.matmul_rate(device, precision) * SHARE_OF_PEAK[hardware.device_type(device)]
    )

    def seconds(model: ModelIdentity | None, tokens: float) -> float:
        return 2 * model.parameters * tokens / rate(model.precision) if model else 0.0

    # A backward pass costs two forward ones; a generation sample has about two short prompts.
    training = 3 * params.train.epochs * tasks.train * (everything + 2 * (in_file + chunk))
    proxy = SECONDS_A_PROXY_TASK * params.train.proxy_tasks * ("light" in params.train.judges)
    estimate = {
        "train": seconds(base_model, training) + proxy,
        "calibrate": seconds(base_model, tasks.validation * everything),
    }
    if not generator.server:
        generating = SHORT_PROMPTS_EVALUATED * (in_file + chunk) + LONG_PROMPTS_EVALUATED * everything
        estimate = {"score": seconds(generator, (tasks.train + tasks.validation + test) * labelling), **estimate}
        # The other tasks get the filter and the two baselines alone.
        read = judged * generating + (evaluated - judged) * (everything + 2 * (in_file + chunk))
        estimate["evaluate"] = seconds(generator, read) + seconds(base_model, judged * everything)
    return estimate
