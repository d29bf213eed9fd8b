"""Taking apart a prompt that an editor has already put in a model's template, with its own snippets.

The template need not be the generator's: the prompt is rendered anew either way.
"""

import re
from dataclasses import dataclass
from itertools import takewhile

from codefilter.languages import language_name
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
    Template("<[fim-prefix]>", "<[fim-suffix]>", "<[fim-middle]>"),
    Template("<|code_prefix|>", "<|code_suffix|>", "<|code_middle|>"),
)
OPENINGS = ("<s>", "<｜begin▁of▁sentence｜>")
COMMENT_MARKS = ("# ", "// ", "-- ", "; ", " ")  # the last is Continue's in Markdown
# A folder's name may hold spaces and brackets, as in `my app/(admin)/[id]/page.ts`, and a file may be `.env`.
FILE_NAME = re.compile(r"(?!\s)(?:[^:=\"\t\r\n]{0,300}/)?(?:[^:=\"/\t\r\n(]|\(\d+\)){0,100}\.[\w-]{1,20}")
CODESTRAL_HEADING = re.compile(r"^\+{5} (.*)\n", re.MULTILINE)


def read_prompt(prompt: str, suffix: str) -> Question:
    """With a `suffix`, the prompt is code. So is one that a template's markers do not both open and end."""
    if suffix:
        return _with_snippets(prompt, suffix)
    for opening in OPENINGS:
        if question := _unwrapped(prompt.removeprefix(opening)):
            return question
    if prompt.startswith("[SUFFIX]") and "[PREFIX]" in prompt:  # Codestral's order
        suffix, _, prompt = prompt.removeprefix("[SUFFIX]").partition("[PREFIX]")
    return _with_snippets(prompt, suffix)


def _with_snippets(prefix: str, suffix: str) -> Question:
    """For Codestral, Continue puts each file under a heading, the edited one last. A diff has none, and is left out."""
    opening, *sections = CODESTRAL_HEADING.split(prefix)
    if not sections or (opening.strip() and not opening.startswith("diff --git ")):
        return _with_commented_snippets(prefix, suffix)
    *others, (path, code) = zip(map(str.strip, sections[::2]), sections[1::2], strict=True)
    snippets = tuple(Snippet(name, text.partition("\ndiff --git ")[0].rstrip("\n")) for name, text in others)
    return Question(code, suffix, path, snippets, names_are_cut=True)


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
            return _with_snippets(prefix, suffix)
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
    opens_with_name = names[:1] == [0] and prefix.startswith("\n")
    if not (starts or opens_with_name):
        return Question(prefix, suffix)
    # A snippet's own lines may look like names too, so the likeliest is taken; of equals, the first.
    edited = 0 if opens_with_name else max(names, key=lambda at: _likeness_to_a_path(comments[at]), default=None)
    end = len(comments) if edited is None else edited
    snippets = tuple(
        Snippet(comments[start].removeprefix("Path: ").strip(), "\n".join(comments[start + 1 : stop]))
        for start, stop in zip(starts, [*starts[1:], end], strict=False)
        if comments[start].startswith("Path: ")  # a diff may show any file, a denied one too
    )
    code = "\n".join([*lines[end + (edited is not None) :], typed])
    return Question(code, suffix, "" if edited is None else comments[edited], snippets, names_are_cut=True)


def _likeness_to_a_path(name: str) -> tuple[bool, bool, bool]:
    is_source = language_name(name) is not None
    return is_source or name.startswith(".") or "/" in name, "/" in name or " " not in name, is_source
