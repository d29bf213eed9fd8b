"""Parsing a prompt that an editor has already put in a model's template, with its own snippets.

The template need not be the generator's: the prompt is rendered anew either way.
"""

import re
from itertools import takewhile

from codefilter.languages import language_name
from codefilter.serving.requests import EditorRequest, Snippet

# The markers of each model family.
PREFIX_MARKER = re.compile(r"<\|?\[?(?:fim|code)[_-](?:prefix|begin)\]?\|?>|<｜fim▁begin｜>|▁?<PRE> ?|\[PREFIX\]")
SUFFIX_MARKER = re.compile(r"<\|?\[?(?:fim|code)[_-](?:suffix|hole)\]?\|?>|<｜fim▁hole｜>|[ ▁]?<SUF>|\[SUFFIX\]")
MIDDLE_MARKER = re.compile(r"<\|?\[?(?:fim|code)[_-](?:middle|end)\]?\|?>|<｜fim▁end｜>|[ ▁]?<MID>|\[MIDDLE\]")
FILE_MARKER = re.compile(r"<\|?file(?:_sep|_separator|name)\|?>")
REPOSITORY_MARKER = re.compile(r"<\|?repo_?name\|?>")
OPENING = re.compile(r"\A\s*(?:<s>|<bos>|<｜begin▁of▁sentence｜>)?\s*")
ENDING = re.compile(rf"(?:{MIDDLE_MARKER.pattern})\s*\Z")
COMMENT_MARKS = ("# ", "// ", "-- ", "; ", " ")  # The last is Continue's in Markdown.
# A folder's name may hold spaces and brackets, as in `my app/(admin)/[id]/page.ts`, and a file may be `.env`.
FILE_NAME = re.compile(r"(?!\s)(?:[^:=\"\t\r\n]{0,300}/)?(?:[^:=\"/\t\r\n(]|\(\d+\)){0,100}\.[\w-]{1,20}")
CODESTRAL_HEADING = re.compile(r"^\+{5} (.*)\n", re.MULTILINE)


def parse_prompt(prompt: str, suffix: str) -> EditorRequest:
    """A prompt is in a template if it starts with a marker, and has those of a prefix and a suffix in either order."""
    template = OPENING.sub("", prompt)
    if template.endswith("<|fim_middle|><|fim_suffix|><|fim_middle|>"):  # A version of Continue wraps Qwen's twice.
        template = template.removeprefix("<|fim_prefix|>").removesuffix("<|fim_suffix|><|fim_middle|>")
    if re.match(r"<PRE>[^ ]", template):  # Then no space belongs to the other markers either.
        template = template.replace("<SUF>", " <SUF>").replace("<MID>", " <MID>")
    has_header = REPOSITORY_MARKER.match(template) or FILE_MARKER.match(template)
    marker = _first(template, PREFIX_MARKER, SUFFIX_MARKER)
    if marker is None or (marker.start() and not has_header):
        return _with_snippets(prompt, suffix)
    header, code = template[: marker.start()], ENDING.sub("", template[marker.end() :])
    is_suffix_first = marker.re is SUFFIX_MARKER
    if not (parts := _at_cursor(code, PREFIX_MARKER if is_suffix_first else SUFFIX_MARKER)):
        return _with_snippets(prompt, suffix)
    before, after = reversed(parts) if is_suffix_first else parts
    sections = FILE_MARKER.split(header)[1:]
    if not sections:
        return _with_snippets(before, after or suffix)
    snippets, path = [Snippet(*_named(section)) for section in sections], ""
    if not sections[-1]:  # StarCoder2 names the file after the prefix marker.
        path, before = _named(before)
    elif not snippets[-1].text:
        path = snippets.pop().name
    others = tuple(snippet for snippet in snippets if snippet.text)
    return EditorRequest(before, after or suffix, path, others, has_partial_paths=True)


def _first(text: str, *markers: re.Pattern[str]) -> re.Match[str] | None:
    return min(filter(None, (marker.search(text) for marker in markers)), key=re.Match.start, default=None)


def _with_snippets(prefix: str, suffix: str) -> EditorRequest:
    """For Codestral, Continue puts each file under a heading, the edited one last. A diff has none, and is left out."""
    opening, *sections = CODESTRAL_HEADING.split(prefix)
    if not sections or (opening.strip() and not opening.startswith("diff --git ")):
        return _with_commented_snippets(prefix, suffix)
    *others, (path, code) = zip(map(str.strip, sections[::2]), sections[1::2], strict=True)
    snippets = tuple(Snippet(name, text.partition("\ndiff --git ")[0].rstrip("\n")) for name, text in others)
    return EditorRequest(code, suffix, path, snippets, has_partial_paths=True)


def _at_cursor(code: str, marker: re.Pattern[str]) -> tuple[str, str] | None:
    """Code that holds the marker as text has it in a string, so it is the one with the least quoting around it."""

    def quoting(found: re.Match[str]) -> tuple[bool, bool]:
        before = code[max(found.start() - 300, 0) : found.start()].rpartition("\n")[2]
        return any(before.count(quote) % 2 for quote in "\"'`"), bool(code[found.end() : found.end() + 1].strip())

    found = min(marker.finditer(code), key=quoting, default=None)
    return found and (code[: found.start()], code[found.end() :])


def _named(section: str) -> tuple[str, str]:
    name, _, text = section.partition("\n")
    return (name.strip(), text) if FILE_NAME.fullmatch(name.strip()) else ("", section)


def _with_commented_snippets(prefix: str, suffix: str) -> EditorRequest:
    """Continue opens the prefix with comments: snippets under `Path:` lines, diffs, then the edited file's name."""
    *lines, typed = prefix.removeprefix("\n").split("\n")
    mark = next((mark for mark in COMMENT_MARKS if lines and lines[0].startswith(mark)), "")
    comments = [line[len(mark) :] for line in takewhile(lambda line: mark and f"{line} ".startswith(mark), lines)]
    starts = [at for at, line in enumerate(comments) if line.startswith(("Path: ", "diff --git "))]
    names = [at for at, line in enumerate(comments) if at > max(starts, default=-1) and FILE_NAME.fullmatch(line)]
    opens_with_name = names[:1] == [0] and prefix.startswith("\n")
    if not (starts or opens_with_name):
        return EditorRequest(prefix, suffix)
    # A snippet's own lines may look like names too, so the likeliest is taken; of equals, the first.
    edited = 0 if opens_with_name else max(names, key=lambda at: _path_score(comments[at]), default=None)
    end = len(comments) if edited is None else edited
    snippets = tuple(
        Snippet(comments[start].removeprefix("Path: ").strip(), "\n".join(comments[start + 1 : stop]))
        for start, stop in zip(starts, [*starts[1:], end], strict=False)
        if comments[start].startswith("Path: ")  # A diff may show any file, a denied one too.
    )
    code = "\n".join([*lines[end + (edited is not None) :], typed])
    return EditorRequest(code, suffix, "" if edited is None else comments[edited], snippets, has_partial_paths=True)


def _path_score(name: str) -> tuple[bool, bool, bool]:
    is_source = language_name(name) is not None
    return is_source or name.startswith(".") or "/" in name, "/" in name or " " not in name, is_source
