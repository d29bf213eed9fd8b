"""The denoiser from end to end: rank, judge, cut, save, and only then deliver."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from codefilter.denoise import answers, store
from codefilter.denoise.blocks import Block, nominate
from codefilter.denoise.log import strip_colour
from codefilter.denoise.ranking import Request, rank, rank_by_position
from codefilter.denoise.render import Origin, Renderer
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
    return shorten(log, Request(task, intent, command, exit_code), settings, task_changed)


def shorten(
    log: str | bytes,
    request: Request,
    settings: Settings,
    task_changed: Callable[[], bool] | None = None,
    origin: Origin | None = None,
) -> Denoised:
    """`denoise` with checked settings. A log that has an `origin` is already saved there."""
    text = log if isinstance(log, str) else log.decode(errors="surrogateescape")
    try:
        original = log.encode(errors="surrogatepass") if isinstance(log, str) else log
        return _shorten(text, original, request, settings, task_changed, origin)
    except Exception as error:
        return Denoised(text, problem=mask_secrets(f"the log is unchanged: {type(error).__name__}: {error}"))


def _shorten(
    text: str,
    original: bytes,
    request: Request,
    settings: Settings,
    task_changed: Callable[[], bool] | None,
    origin: Origin | None,
) -> Denoised:
    result = Denoised(text)
    must_cut = 0 < settings.max_chars < len(text)
    is_short = len(text) < settings.min_length
    is_huge = len(original) > settings.max_bytes or text.count("\n") > settings.max_lines
    stays_whole = is_huge or answers.is_answer(request.command, text, request.exit_code)
    if (is_short or stays_whole) and not must_cut:
        return result
    plain = strip_colour(text)
    log, kept, wants_progress = (
        rank_by_position(plain, request.exit_code) if stays_whole else rank(plain, request, settings)
    )
    if kept is None and not must_cut:
        return result
    if kept is not None and settings.judge != "local":
        nominations = nominate(log, kept, settings.block_size, wants_progress)
        omitted: list[Block] = []
        if settings.judge in MODEL_JUDGES and nominations.candidates:
            from codefilter.denoise.model_judge import ask

            omitted, problem, tokens, seconds = ask(nominations, request, settings)
            if omitted and task_changed and task_changed():
                omitted, problem = [], "the task changed while the judge was answering"
            result = Denoised(text, problem=problem, judge_tokens=tokens, judge_seconds=seconds)
        kept = nominations.kept_without(omitted)

    place = origin or Origin(store.path_for(original))
    renderer = Renderer(log, place)
    shortened = plain if kept is None else renderer.render(kept)
    if 0 < settings.max_chars < len(shortened):
        shortened = renderer.fit(list(range(len(log))) if kept is None else kept, settings.max_chars)
    saving = len(plain) - len(shortened)
    if not must_cut and saving < max(1, settings.min_saving, settings.min_saving_share * len(plain)):
        return result
    if not origin:
        store.save(original, place.path, settings)
    return result._replace(text=shortened, handle=place.path.stem, original_path=place.path)
