"""Tells a log from output that was itself asked for: a listing, a diff, JSON, a source file."""

import re

from codefilter.denoise.log import Log, Mark

_READERS = (
    "cat bat nl less more head tail sed awk cut sort uniq grep egrep fgrep rg ag find fd ls tree du df ps diff jq yq "
    "xxd od strings wc env printenv man psql sqlite3 mysql codefilter"
)
_QUERY = (
    r"git (?:-\S+ (?:\S+ )??)*(?:diff|show|log|blame|grep|status|ls-\w+|branch|tag|reflog)\b"
    r"|(?:\S+ -m )?\S+ (?:pip )?(?:list|ls|freeze|show|tree|info|view|get|describe|inspect|ps|images|search|diff)"
    r"(?: |$)(?!.*--log)|.* --(?:help|collect-only|co|list\w*|dry-run)(?: |$)"
)
_LAUNCHERS = (
    r"(?:\w+=\S* |(?:sudo|time|nice|xargs|timeout \S+|env(?= \w+=)|(?:uv|poetry) run|\S*python\S*(?: -P)? -m) )*"
)
_DOCUMENT = re.compile(
    r"""\s*+(?:diff -|--- \S.*\n\+\+\+ |commit [0-9a-f]{7}|From [0-9a-f]{40}|Index: |<[?!]"""
    r'|total \d+\n[-dl]r|\{\s*+"|\[\s*+[{"\[])'
)
# A log may begin like this too, as with `<frozen runpy>:128: Warning` or Bazel's `//app:test`.
_SOURCE = re.compile(
    r'\s*+(?:#!|"{3}|/[/*]|<[a-z]|#include\b|(?:import|package|use) [\w{*"(]|from \S+ import '
    r"|(?:def|class|function|const) \w)"
)
# A time, a level, a count of work done, a duration, or a verb of work under way or done.
_EVENT = (
    r"\d\d:\d\d:\d\d|\b(?:INFO|DEBUG|TRACE)\b|^\W*(?i:info|debug|step|epoch)\b|\d(?:/| of )\d+[\] :)]|\d ?(?:%|ms\b)"
    r"|(?:^| )[A-Za-z][a-z]{2,}(?:ing|ed)(?::? \S|$)|\b(?:ok|OK|done)$|[已完]|[A-Za-z][:=]\d+\.\d"
)
# grep's hits, `ls -l`, CSV and aligned tables.
_RECORD = r"[^\s:]+\.\w+[:-]\d+[:-]|[-dl][-rwxst]{9}|[^,]*,[^ ,]*,[^ ,]*(?:,|$)|(?:\S++(?: \S++)*+(?:\s\s++|\t)){3}|\|"
_WORK_COMMAND = r"(?:^| )(?:make|build|compile|install|test|apply|deploy|commit|push|pull|clone|upgrade)(?: |$)"
# Ant, Maven and sbt say which task or level wrote each line.
_TAGGED = r"\s*\[[A-Za-z][\w-]*\](?:\s|$)"
_VERDICT = r"\W{0,3}(?:(?i:error|fatal)[:\]]|FAIL(?:ED|URE)\b|\S+: \*\*\* )"
# Indented lines, lone names, rows of numbers, settings, statements and Markdown.
_LISTING_OR_SOURCE = (
    r"\s|[^\t]*\t|[\W\d]*+\S*+(?:\s+\S+)?$|.*[;{},]$"
    r"|\s*[\w.\[\]\"-]+(?: =|:) \S+$|\s*\S+ = |\s*(?:[-*#]+|def|if|for|return) "
)


def command_shows_an_answer(command: str) -> bool:
    """Whether some part of a shell command reads or selects, so that each line it prints was asked for."""
    unquoted = re.sub(r"""'[^']*'|"[^"]*\"""", "''", command)
    for pipeline in re.split(r"&&|\|\||[;\n]", unquoted):
        stages = [" ".join(stage.strip("&( ").split()) for stage in pipeline.split("|")]
        stages = [re.sub(rf"^{_LAUNCHERS}(?:\S*/)?", "", stage) for stage in stages]
        # These pass on a log as they get it.
        while len(stages) > 1 and stages[-1].partition(" ")[0] in ("head", "tail", "tee", "cat"):
            stages.pop()
        program, _, arguments = stages[-1].partition(" ")
        if program in _READERS.split() or (arguments and re.match(_QUERY, stages[-1])):
            return True
    return False


def is_answer(command: str, text: str, exit_code: int | None = None) -> bool:
    """Whether the command or the first lines show that this is no log."""
    if _DOCUMENT.match(text[:4_000]) or (command and command_shows_an_answer(command)):
        return True
    return bool(_SOURCE.match(text[:4_000])) and not exit_code and not re.search(_WORK_COMMAND, command)


def looks_like_log(log: Log, command: str, exit_code: int | None) -> bool:
    """Whether output of no known format is a log. It is if it failed, ends in a result, or repeats and is not data."""
    if exit_code or log.has_prefixes or sum(len(log.lines[index]) for index in log.without_redraws) > 1_000:
        return True
    sample = [index for index in range(0, len(log), len(log) // 200 + 1) if any(map(str.isalnum, log.views[index]))]
    noise = [index for index in sample if log.marks[index] in (Mark.PASS, Mark.PROGRESS, Mark.WARNING, Mark.REPEAT)]
    if noise and (Mark.SUMMARY in log.marks[-10:] or re.search(_WORK_COMMAND, command)):
        return True
    if noise and sum(bool(re.match(_TAGGED, log.views[index])) for index in sample) > len(sample) / 2:
        return True
    last = [view for view, mark in zip(log.views[-40:], log.marks[-40:], strict=True) if mark == Mark.FAILURE]
    if any(re.match(_VERDICT, view) for view in last):
        return True
    is_event, is_record = re.compile(_EVENT).search, re.compile(_RECORD).match
    events = sum(
        log.marks[index] != Mark.REPEAT or bool(is_event(log.views[index]) and not is_record(log.views[index]))
        for index in noise
    )
    statements = sum(log.views[index].endswith((";", "{", "}")) for index in sample)
    if len(noise) <= len(sample) / 5 or statements > len(sample) / 2:
        return False
    if events > len(sample) / 8:
        return True
    is_data = re.compile(f"{_RECORD}|{_LISTING_OR_SOURCE}").match
    data = sum(bool(is_data(log.views[index])) for index in sample)
    return len(noise) > len(sample) / 2 and data < len(sample) / 4
