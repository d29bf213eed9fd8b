"""Each model family's prompt format, as data.

In a template, `{before}` and `{after}` are the two places for chunks. Only the template's own markers become marker
tokens: the same characters in a user's code stay text.
"""

import re
from dataclasses import dataclass

from codefilter.errors import InputError

# A model may be prompted as plain text or in a related family's format, and still writes its own markers. These are
# never ordinary code, as `<filename>` and `</s>` can be, so they end a completion in every format.
SHARED_STOPS = (
    *("<|endoftext|>", "<file_sep>", "<fim_prefix>", "<fim_suffix>", "<fim_middle>", "<fim_pad>", "<gh_stars>"),
    *("<|repo_name|>", "<|file_sep|>", "<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|fim_pad|>"),
    *(
        "<｜fim▁begin｜>",
        "<｜fim▁hole｜>",
        "<｜fim▁end｜>",
        "<｜begin▁of▁sentence｜>",
        "<｜end▁of▁sentence｜>",
        "<|EOT|>",
    ),
    *("<|file_separator|>", "▁<EOT>", "<|end_of_text|>"),
    *("<[fim-prefix]>", "<[fim-suffix]>", "<[fim-middle]>", "<[end▁of▁sentence]>"),
)
CHAT_TOKENS = ("<|im_start|>", "<|im_end|>")
_QWEN_MARKERS = ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>")


@dataclass(frozen=True)
class PromptFormat:
    name: str
    known_models: str  # A pattern for the names of the models that use it.
    left_to_right: str = "{before}{prefix}"
    fim: str | None = None  # The middle marker, if the family has one, follows `{after}`.
    markers: tuple[str, ...] = ()
    other_file: str | None = None  # How a chunk stands before the file; otherwise it is a comment.
    own_file: str = ""  # What stands between the chunks and the prefix, only if there are chunks.
    opens_with_bos: bool = False
    without_fim: str = "(?!)"  # A pattern for the family's models that have the markers, but never learned them.
    end_tokens: tuple[str, ...] = ()  # Beside the markers and SHARED_STOPS, these end a file or open another document.

    @property
    def is_suffix_first(self) -> bool:
        return self.fim is not None and self.fim.index("{suffix}") < self.fim.index("{prefix}")

    def can_infill(self, model: str) -> bool:
        return self.fim is not None and not re.search(self.without_fim, _short_name(model))

    @property
    def special_tokens(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.markers, *self.end_tokens, *SHARED_STOPS)))

    @property
    def stops(self) -> tuple[str, ...]:
        """The strings that end a completion, for a server that writes special tokens as text."""
        tokens = self.special_tokens
        # A server may write SentencePiece's leading "▁" as a space, or leave it out.
        spellings = (space + token[1:] for token in tokens if token.startswith("▁") for space in (" ", ""))
        next_heading = ["\n" + self.own_file.partition("{")[0]] if self.own_file else []
        return (*tokens, *spellings, *next_heading)


FORMATS = {
    entry.name: entry
    for entry in (
        PromptFormat("none", r"smollm|gpt2", end_tokens=CHAT_TOKENS),
        PromptFormat(
            "starcoder2",
            r"starcoder2",
            left_to_right="<repo_name>{repository}{before}<file_sep>{path}\n{prefix}",
            fim="<repo_name>{repository}{before}<file_sep><fim_prefix>{path}\n{prefix}<fim_suffix>{suffix}{after}"
            "<fim_middle>",
            markers=("<repo_name>", "<file_sep>", "<fim_prefix>", "<fim_suffix>", "<fim_middle>"),
            other_file="<file_sep>{path}\n{code}",
            end_tokens=("<issue_start>", "<jupyter_start>"),
        ),
        PromptFormat(
            "starcoder",
            r"starcoder(?!2)|granite-?(\d+b-)?code|granite-?3",
            fim="<fim_prefix>{before}{prefix}<fim_suffix>{suffix}{after}<fim_middle>",
            markers=("<fim_prefix>", "<fim_suffix>", "<fim_middle>"),
            end_tokens=(
                "<reponame>",
                "<filename>",
                "<issue_start>",
                "<jupyter_start>",
                "<commit_before>",
                "<commit_msg>",
            ),
        ),
        PromptFormat(
            "qwen2.5-coder",
            r"qwen(2\.5|3)[-_]coder",
            left_to_right="<|repo_name|>{repository}\n{before}<|file_sep|>{path}\n{prefix}",
            fim="<|repo_name|>{repository}\n{before}<|file_sep|>{path}\n<|fim_prefix|>{prefix}<|fim_suffix|>{suffix}"
            "{after}<|fim_middle|>",
            markers=("<|repo_name|>", "<|file_sep|>", "<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"),
            other_file="<|file_sep|>{path}\n{code}\n",
            end_tokens=CHAT_TOKENS,
        ),
        PromptFormat(
            "deepseek-coder",
            r"deepseek-(coder|v2|v3)",
            fim="<｜fim▁begin｜>{before}{prefix}<｜fim▁hole｜>{suffix}{after}<｜fim▁end｜>",
            markers=("<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"),
            opens_with_bos=True,
        ),
        PromptFormat(
            "codellama",
            r"codellama",
            # SentencePiece's leading space belongs to the prefix alone, so the tokenizer's own is switched off.
            fim="▁<PRE>{before} {prefix}▁<SUF>{suffix}{after}▁<MID>",
            markers=("▁<PRE>", "▁<SUF>", "▁<MID>"),
            opens_with_bos=True,
            without_fim=r"34b|70b|python",
            end_tokens=("</s>",),
        ),
        PromptFormat(
            "granite4",
            r"granite-?4",
            fim="<|fim_prefix|>{before}{prefix}<|fim_suffix|>{suffix}{after}<|fim_middle|>",
            markers=_QWEN_MARKERS,
            end_tokens=("<|start_of_role|>", "<|end_of_role|>"),
        ),
        PromptFormat(
            "codegemma",
            r"codegemma",
            fim="{before}<|fim_prefix|>{prefix}<|fim_suffix|>{suffix}{after}<|fim_middle|>",
            markers=(*_QWEN_MARKERS, "<|file_separator|>"),
            other_file="{path}\n{code}\n<|file_separator|>",
            opens_with_bos=True,
            end_tokens=("<eos>", "<end_of_turn>"),
        ),
        PromptFormat(
            "codestral",
            r"codestral(?!.*mamba)(?<!mamba-codestral)",
            fim="[SUFFIX]{suffix}[PREFIX]{before}{prefix}",
            markers=("[SUFFIX]", "[PREFIX]"),
            other_file="+++++ {path}\n{code}\n\n",
            own_file="+++++ {path}\n",
            opens_with_bos=True,
            end_tokens=("</s>", "[MIDDLE]"),
        ),
        PromptFormat(
            "mellum",
            r"mellum",
            left_to_right="{before}<filename>{path}\n{prefix}",
            fim="{before}<filename>{path}\n<fim_suffix>{suffix}<fim_prefix>{prefix}{after}<fim_middle>",
            markers=("<filename>", "<fim_suffix>", "<fim_prefix>", "<fim_middle>"),
            other_file="<filename>{path}\n{code}\n",
            end_tokens=("<reponame>",),
        ),
        PromptFormat(
            "seed-coder",
            r"seed-coder",
            fim="<[fim-suffix]>{suffix}<[fim-prefix]>{before}{prefix}{after}<[fim-middle]>",
            markers=("<[fim-suffix]>", "<[fim-prefix]>", "<[fim-middle]>"),
        ),
    )
}


def format_of(model: str) -> str | None:
    """The name of the format that a model of this name is known to use."""
    return next((entry.name for entry in FORMATS.values() if re.search(entry.known_models, _short_name(model))), None)


def _short_name(model: str) -> str:
    return model.rstrip("/").rpartition("/")[2].lower()


def choose_format(model: str, name: str, mode: str, setting: str, has_fim_markers: bool) -> PromptFormat:
    """The format called `name`, or for `auto` the one that `model` is known to use. Users name it in `setting`."""
    if is_guessed := name == "auto":
        name = format_of(model) or name
    if name == "auto" and mode == "left_to_right" and not has_fim_markers:
        name = "none"  # Without markers, plain text is the only format.
    if name not in FORMATS:
        raise InputError(
            f"Say which prompt format {model} uses: set {setting} to one of {', '.join(FORMATS)}. "
            "`none` is plain left-to-right text."
        )
    if mode == "fim" and not (FORMATS[name].can_infill(model) if is_guessed else FORMATS[name].fim):
        other = ", or set train.judges=[light], which needs none" if setting.startswith("base_model") else ""
        raise InputError(
            f"{model} cannot fill in the middle. Change {setting.removesuffix('format')}model or prompt.mode{other}."
        )
    return FORMATS[name]
