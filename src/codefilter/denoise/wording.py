"""Classifies a line of any tool's output by its keywords."""

import re

from codefilter.denoise.log import Mark

# Words count only on their own: not in `error-chain`, `-Werror` or `src/fail/x.c`.
_KEYWORD = re.compile(
    r"(?<![\w./-])(?:(?P<warning>warn(?:ings?)?|deprecat\w+|overfull)"
    r"|(?P<failure>errors?|err!|fail(?:s|ed|ures?|ing)?|fatal|panic(?:ked)?|exception|traceback|abort(?:ed|ing)?"
    r"|crash(?:ed)?|killed|segmentation|segfault|dumped|denied|refused|critical|not ok|timed out|out of memory"
    r"|undefined reference|assertion|offenses)"
    r"|(?P<suspect>can(?:not|'t)|could(?: not|n't)|unable|not found|no such|undefined|unresolved|(?:un)?expected"
    r"|invalid|mismatch|conflicts?|violation|missing|corrupt\w*|rejected|timeout|nan|vulnerab\w+|problems?|issues)"
    r"|(?P<skip>skipped|todo|pending))(?![\w/-]|\.\w)"
)
_CLASS_NAME = re.compile(r"(?:Error|Exception|(Warning))(?::|$| \[)")
_FAILURE_SIGN = re.compile(
    r"\s*(?:[✖✗✘✕×❌!●⨯] |E {3}|\S+: \*\*\* |\*\* \(|\d+\) \S"
    r"|(?:[A-Z]:)?(?!\d+:)(?:[^\s:(]++(?:(?::\d+){1,2}:|\(\d+,\d+\):)|[^\s:(.]*+\.[^\s:(]++(?<=[a-z])(?::\d+){1,2})"
    r" (?!note|warning|In |in | ))"
)
_CHINESE = "(警告)|错误|失败|异常|无法|超时"
_ALWAYS_FAILURES = ("undefined reference", "segmentation", "segfault", "panicked", "out of memory", "traceback")
_NO_FAILURES = re.compile(
    r"\b(?:0|no|without) (?:errors?|fail\w+|warnings?|skipped)|(?:errors?|fail\w+|skipped)[:=] ?0\b"
    r"|\bshould (?:not )?fail"
)
_PASS = re.compile(r"\s*(?:[✓✔√] |\[ +OK +\] |\[\+\] |ok \d+ (?!.*# (?i:skip|todo))|PASS(?:ED)?:? )")
# A test's title in an outline may name an error: `raises KeyError`.
_TEST_TITLE = re.compile(r" +(?:- )?(?:[a-z]{2,}[^\Ws]s|should|when|with) (?!.*: )")
_COMPLAINTS = ("Unable to ", "Cannot ", "Can't ", "Could not ", "Couldn't ", "No such ")
# A verdict that ends its line, but for a duration or a share of the run.
_PASS_ENDING = re.compile(
    r"(?: PASSED|\.\.\. {0,9}(?:ok|OK|[Pp]assed)|\" passed after)(?:[ \[\](),.%\d]|m?s\b|sec(?:onds)?\b)*+$"
)
_BAR = re.compile(
    r"[\s.=#*_~+\\|/-]*+(?:\d+ / \d+ \( ?\d+%\))?$|\s*\d+K [. ]+\d+%|\s*[━╸╺]{10}"
    r"|(?:remote: )?\w+ (?:objects|deltas|files): +\d+%"
)
_SUMMARY = re.compile(
    r"(?<![\w.])\d++ (?:passed|passing|failed|failing|tests?|examples|specs|assertions|packages|newly|runs)\b(?! +#)"
    r"|^\W*(?:\w+\] )?(?:build (?:success|fail)|successfully (?:installed|built)|test result|tests(?: run)?:|total )"
    r"|^\W*(?:(?:build|test|archive) succeeded|(?:plan|summary|results?|\w* ?coverage): |\w+ complete!|finished in )"
)
_ACTIVITY = re.compile(
    r"\s*(?:\[[^\]]{1,40}\]:? *|[\w.-]+> |\d+ of \d+ )*+(?:(?:[A-Z]?[a-z]{2,}(?<!arn)(?<!kipp)(?<!gnor)(?<!etry)ing"
    r"|Downloaded|Compiled|Installed|Requirement already|Get:\d+|Hit:\d+|CC|CXX|npm http|go: \w+ing)\b|正在)"
    r"|\s*\[ *\d+(?:%|/\d+)\]|\s*(?:\S*/)?(?:gcc|g\+\+|cc|c\+\+|clang\S*|libtool:) "
)


def classify(view: str, in_tests: bool) -> str:
    """The mark that a line's keywords give it."""
    if _PASS.match(view) or _PASS_ENDING.search(view[-60:]):
        return Mark.PASS
    if _BAR.match(view):
        return Mark.PROGRESS
    lowered = view.lower()
    keywords = list(_KEYWORD.finditer(lowered))
    if keywords and (denials := [range(*match.span()) for match in _NO_FAILURES.finditer(lowered)]):
        keywords = [match for match in keywords if not any(match.start() in denial for denial in denials)]
    kinds = [match.lastgroup for match in keywords]
    # The first word is the line's level: `warning: download failed, retrying` is a warning.
    if "warning" in kinds and "failure" not in kinds[: kinds.index("warning")]:
        return Mark.WARNING
    if _TEST_TITLE.match(view) and ("failure" in kinds or _CLASS_NAME.search(view)) and "FAIL" not in view:
        return Mark.MENTION
    if "failure" in kinds and any(_is_label(view, match) for match in keywords if match.lastgroup == "failure"):
        return Mark.FAILURE
    if match := _CLASS_NAME.search(view) or (not view.isascii() and re.search(_CHINESE, view)):
        return Mark.WARNING if match[1] else Mark.FAILURE
    if _FAILURE_SIGN.match(view):
        # go shows what a passing test logs in the form of a compiler's error, but indented.
        return Mark.SUSPECT if in_tests and view[0] == " " and "_test.go:" in view else Mark.FAILURE
    if _SUMMARY.search(lowered):
        return Mark.SUMMARY
    if "failure" in kinds or view.startswith(_COMPLAINTS):
        return Mark.MENTION
    if kinds:
        return Mark.SUSPECT if "suspect" in kinds else Mark.SKIP
    return Mark.OTHER


def _is_label(view: str, keyword: re.Match[str]) -> bool:
    """Whether a word for a failure is the line's level or verdict: it is in capitals, first, or before a colon."""
    start, end = keyword.span()
    if view[start:end].isupper() or view[end : end + 2] in (": ", ":", "] ") or keyword[0] in _ALWAYS_FAILURES:
        return True
    if keyword[0] in ("error", "fatal") and view[:start].endswith((": ", "] ", "- ", "level=", "| ")):
        return True
    if view[start:end].istitle():
        return start < 12 or not any(map(str.isalpha, view[end:]))
    return not view[:start].strip(" #[]|*>0123456789.:)") or (keyword[0] == "failed" and not view[0].isspace())


def is_activity(view: str) -> bool:
    """Whether a line only says what a tool is busy with: `Compiling serde`, `[12/340] Linking`."""
    return bool(_ACTIVITY.match(view))
