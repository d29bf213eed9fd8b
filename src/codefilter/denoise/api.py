"""The denoiser from end to end: plan, judge, save, and only then deliver."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from codefilter.denoise import store
from codefilter.denoise.log import Mark, strip_colour
from codefilter.denoise.plan import Request, make_plan
from codefilter.denoise.render import render
from codefilter.denoise.settings import MODEL_JUDGES, Settings
from codefilter.secrets.masking import mask_secrets


class Denoised(NamedTuple):
    """A shortened log. If nothing was cut, `text` is the input, and `handle` and `original_path` are None."""

    text: str
    handle: str | None = None
    original_path: Path | None = None
    # Why text stayed that might have gone: the judge did not answer, or the original could not be saved.
    problem: str | None = None
    judge_tokens: int = 0
    judge_seconds: float = 0.0

    def to_bytes(self) -> bytes:
        """The text as bytes. Input bytes that were not UTF-8 come back as they were."""
        return self.text.encode(errors="surrogateescape")


def denoise(
    log: str | bytes,
    *,
    task: str = "",
    command: str = "",
    exit_code: int | None = None,
    intent: str = "",
    settings: Settings | None = None,
    task_changed: Callable[[], bool] | None = None,
) -> Denoised:
    """Shorten a tool's output, after saving the original for `recover`.

    `task` is what the user asked for and `intent` what the assistant said it would do; `command` and `exit_code`
    describe the run. `settings` default to the `CODEFILTER_*` variables. `task_changed` is called after a model judge
    has answered; if it returns True, the answers are discarded.

    Invalid settings raise `InputError`. Any other failure returns the whole log, with the reason in `problem`.
    """
    settings = settings.checked() if settings else Settings.from_environment()
    text = log if isinstance(log, str) else log.decode(errors="surrogateescape")
    try:
        original = log.encode(errors="surrogatepass") if isinstance(log, str) else log
        if len(original) > settings.max_bytes:
            return Denoised(text)
        # Truncating the task could drop the part that says which lines are needed.
        if len(task) + len(command) > settings.task_budget:
            return Denoised(text, problem="the task and command are longer than --task-budget")
        intent = intent if len(task) + len(command) + len(intent) <= settings.task_budget else ""
        return _shorten(text, original, Request(task, intent, command, exit_code), settings, task_changed)
    except Exception as error:
        return Denoised(text, problem=mask_secrets(f"the log is unchanged: {type(error).__name__}: {error}"))


def _shorten(
    text: str, original: bytes, request: Request, settings: Settings, task_changed: Callable[[], bool] | None
) -> Denoised:
    result = Denoised(text)
    plain = strip_colour(text)
    plan = make_plan(plain, request, settings)
    if plan is None:
        return result
    omitted = []
    # The lines that a clear task needs are already protected. Any other task may need any block.
    if settings.judge == "local" and plan.task_is_clear:
        needed = Mark.PROGRESS if plan.task_needs_progress else None
        omitted = [block for block in plan.candidates if needed not in block.kinds]
    if settings.judge in MODEL_JUDGES and plan.candidates:
        from codefilter.denoise.model_judge import ask

        omitted, problem, tokens, seconds = ask(plan, request, settings)
        if omitted and task_changed and task_changed():
            omitted, problem = [], "the task changed while the judge was answering"
        result = Denoised(text, problem=problem, judge_tokens=tokens, judge_seconds=seconds)

    path = store.path_for(original)
    shortened = render(plan, plan.plain_progress + omitted, str(path))
    saving = len(plain) - len(shortened)
    if saving < max(1, settings.min_saving, settings.min_saving_share * len(plain)):
        return result
    store.save(original, path, settings)
    return result._replace(text=shortened, handle=path.stem, original_path=path)
