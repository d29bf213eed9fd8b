"""Taking apart a prompt that an editor has already put in a model's template, with its own snippets.

The template need not be the generator's: the prompt is rendered anew either way.
"""

import re
from dataclasses import dataclass
from itertools import takewhile

from codefilter.languages import language_of
from codefilter.serving.question import Question, Snippet


@dataclass(frozen=True)
class Template:
    prefix: str
    suffix: str
    middle: str
    repository: str | None = None
    file: str | None = None


TEMPLATES = (
    Template("<fim_prefix>", "<fim_suffix>", "<fim_middle>", "<repo_name>", "<file_sep>"),
    Template("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|repo_name|>", "<|file_sep|>"),
    Template("<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"),
    Template("<PRE> ", " <SUF>", " <MID>"),
    Template("▁<PRE> ", "▁<SUF>", "▁<MID>"),
    Template("<|code_prefix|>", "<|code_suffix|>", "<|code_middle|>"),
)
OPENINGS = ("<s>", "<｜begin▁of▁sentence｜>")
COMMENT_MARKS = ("# ", "// ", "-- ")
FILE_NAME = re.compile(r"[^\s:()=]{1,300}\.\w{1,10}")


def read_prompt(prompt: str, suffix: str) -> Question:
    """With a `suffix`, the prompt is code. So is one that a template's markers do not both open and end."""
    if suffix:
        return _with_commented_snippets(prompt, suffix)
    for opening in OPENINGS:
        if question := _unwrapped(prompt.removeprefix(opening)):
            return question
    if prompt.startswith("[SUFFIX]") and "[PREFIX]" in prompt:  # Codestral's order
        suffix, _, prompt = prompt.removeprefix("[SUFFIX]").partition("[PREFIX]")
    return _with_commented_snippets(prompt, suffix)


def _unwrapped(prompt: str) -> Question | None:
    for template in TEMPLATES:
        openers = tuple(filter(None, (template.prefix, template.repository, template.file)))
        if not (prompt.startswith(openers) and prompt.endswith(template.middle)):
            continue
        twice = template.middle + template.suffix + template.middle
        if prompt.startswith(template.prefix) and prompt.endswith(twice):  # a version of Continue does this for Qwen
            prompt = prompt[len(template.prefix) : -len(template.suffix + template.middle)]
        files, _, code = prompt.removesuffix(template.middle).partition(template.prefix)
        if template.suffix not in code:
            continue
        prefix, suffix = _at_cursor(code, template.suffix)
        if not (files and template.file):
            return _with_commented_snippets(prefix, suffix)
        snippets, path = [Snippet(*_named(section)) for section in files.split(template.file)[1:]], ""
        if files.endswith(template.file):  # StarCoder2 names the file after the prefix marker
            path, prefix = _named(prefix)
        elif snippets and not snippets[-1].text:
            path = snippets.pop().name
        return Question(prefix, suffix, path, tuple(own for own in snippets if own.text), names_are_cut=True)
    return None


def _at_cursor(code: str, marker: str) -> tuple[str, str]:
    """Code that holds the marker as text has it in a string, so it is the one with the least quoting around it."""

    def quoting(at: int) -> tuple[bool, bool]:
        before, after = code[max(at - 300, 0) : at].rpartition("\n")[2], code[at + len(marker) :][:1]
        return any(before.count(quote) % 2 for quote in "\"'`"), bool(after.strip())

    at = min((found.start() for found in re.finditer(re.escape(marker), code)), key=quoting)
    return code[:at], code[at + len(marker) :]


def _named(section: str) -> tuple[str, str]:
    name, _, text = section.partition("\n")
    return (name.strip(), text) if FILE_NAME.fullmatch(name.strip()) else ("", section)


def _with_commented_snippets(prefix: str, suffix: str) -> Question:
    """Continue opens the prefix with comments: snippets under `Path:` lines, diffs, then the edited file's name."""
    *lines, typed = prefix.removeprefix("\n").split("\n")
    mark = next((mark for mark in COMMENT_MARKS if lines and lines[0].startswith(mark)), "")
    comments = [line[len(mark) :] for line in takewhile(lambda line: mark and f"{line} ".startswith(mark), lines)]
    starts = [at for at, line in enumerate(comments) if line.startswith(("Path: ", "diff --git "))]
    names = [at for at, line in enumerate(comments) if at > max(starts, default=-1) and FILE_NAME.fullmatch(line)]
    own = next((at for at in names if language_of(comments[at])), names[-1] if names else None)
    if not (starts or (own == 0 and prefix.startswith("\n"))):
        return Question(prefix, suffix)
    end = len(comments) if own is None else own
    snippets = tuple(
        Snippet(comments[start].removeprefix("Path: ").strip(), "\n".join(comments[start + 1 : stop]))
        for start, stop in zip(starts, [*starts[1:], end], strict=False)
        if comments[start].startswith("Path: ")  # a diff may show any file, a denied one too
    )
    code = "\n".join([*lines[end + (own is not None) :], typed])
    return Question(code, suffix, "" if own is None else comments[own], snippets, names_are_cut=True)
