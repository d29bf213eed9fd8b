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
    *("<|file_separator|>", "▁<EOT>"),
)
CHAT_TOKENS = ("<|im_start|>", "<|im_end|>")


@dataclass(frozen=True)
class PromptFormat:
    name: str
    known_models: str  # A pattern for the names of the models that use it.
    left_to_right: str = "{before}{prefix}"
    fim: str | None = None  # It ends with the middle marker.
    markers: tuple[str, ...] = ()
    other_file: str | None = None  # How a chunk stands before the file; otherwise it is a comment.
    opens_with_bos: bool = False
    end_tokens: tuple[str, ...] = ()  # Beside the markers and SHARED_STOPS, these end a file or open another document.

    @property
    def stops(self) -> tuple[str, ...]:
        """The strings that end a completion, for a server that writes special tokens as text."""
        tokens = dict.fromkeys((*self.markers, *self.end_tokens, *SHARED_STOPS))
        # A server may write SentencePiece's leading "▁" as a space, or leave it out.
        spellings = (space + token[1:] for token in tokens if token.startswith("▁") for space in (" ", ""))
        return (*tokens, *spellings)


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
            r"starcoder(?!2)",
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
            r"qwen2\.5-coder",
            left_to_right="<|repo_name|>{repository}\n{before}<|file_sep|>{path}\n{prefix}",
            fim="<|repo_name|>{repository}\n{before}<|file_sep|>{path}\n<|fim_prefix|>{prefix}<|fim_suffix|>{suffix}"
            "{after}<|fim_middle|>",
            markers=("<|repo_name|>", "<|file_sep|>", "<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"),
            other_file="<|file_sep|>{path}\n{code}\n",
            end_tokens=CHAT_TOKENS,
        ),
        PromptFormat(
            "deepseek-coder",
            r"deepseek-coder",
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
            end_tokens=("</s>",),
        ),
    )
}


def choose_format(model: str, name: str, mode: str, setting: str, has_fim_markers: bool) -> PromptFormat:
    """The format called `name`, or for `auto` the one that `model` is known to use. Users name it in `setting`."""
    if name == "auto":
        model_name = model.rstrip("/").rpartition("/")[2].lower()
        name = next((entry.name for entry in FORMATS.values() if re.search(entry.known_models, model_name)), name)
    if name == "auto" and mode == "left_to_right" and not has_fim_markers:
        name = "none"  # Without markers, plain text is the only format.
    if name not in FORMATS:
        raise InputError(
            f"Say which prompt format {model} uses: set {setting} to one of {', '.join(FORMATS)}. "
            "`none` is plain left-to-right text."
        )
    if mode == "fim" and FORMATS[name].fim is None:
        other = ", or set train.judges=[light], which needs none" if setting.startswith("base_model") else ""
        raise InputError(
            f"{model} cannot fill in the middle. Change {setting.removesuffix('format')}model or prompt.mode{other}."
        )
    return FORMATS[name]
