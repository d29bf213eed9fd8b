"""Classifies a line of any tool's output by its keywords."""

import re

from codefilter.denoise.log import Mark

# This marks a line whose keyword means a problem if the line is rare, and nothing if it is frequent.
SUSPECT = "suspect"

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
    r"\s*(?:[✖✗✘✕×❌!] |E {3}|\S+: \*\*\* |\*\* \(|\d+\) \S"
    r"|(?:[A-Z]:)?[^\s:(]++(?:(?::\d+){1,2}:|\(\d+,\d+\):) (?!note|warning|In ))"
)
_CHINESE = re.compile("(警告)|错误|失败|异常|无法|超时")
_NO_FAILURES = re.compile(
    r"\b(?:0|no|without) (?:errors?|fail\w+|warnings?|skipped)|(?:errors?|fail\w+|skipped)[:=] ?0\b"
    r"|\bshould (?:not )?fail"
)
_PASS = re.compile(r"\s*(?:[✓✔√] |\[ +OK +\] |\[\+\] |ok \d+ (?!.*# (?i:skip|todo))|PASS(?:ED)?:? )")
_BAR = re.compile(
    r"[\s.=#*_~+\\|/-]*+(?:\d+ / \d+ \( ?\d+%\))?$|\s*\d+K [. ]+\d+%|\s*[━╸╺]{10}"
    r"|(?:remote: )?\w+ (?:objects|deltas|files): +\d+%"
)
_SUMMARY = re.compile(
    r"(?<![\w.])\d++ (?:passed|passing|failed|failing|tests?|examples|specs|assertions|packages|newly)\b"
    r"|^\W*(?:\w+\] )?(?:build (?:success|fail)|successfully (?:installed|built)|test result|tests(?: run)?:|total )"
)
_ACTIVITY = re.compile(
    r"\s*(?:\[[^\]]{1,40}\]:? *|[\w.-]+> |\d+ of \d+ )*+(?:(?:[A-Z]?[a-z]{2,}(?<!arn)(?<!kipp)(?<!gnor)(?<!etry)ing"
    r"|Downloaded|Compiled|Installed|Requirement already|Get:\d+|Hit:\d+|CC|CXX|npm http|go: \w+ing)\b|正在)"
    r"|\s*\[ *\d+(?:%|/\d+)\]|\s*(?:\S*/)?(?:gcc|g\+\+|cc|c\+\+|clang\S*|libtool:) "
)


def classify(view: str, in_tests: bool) -> str | None:
    """The mark that a line's keywords give it, which may be `SUSPECT` or None."""
    if _PASS.match(view):
        return Mark.PASS
    if _BAR.match(view):
        return Mark.PROGRESS
    lowered = view.lower()
    if keyword := _KEYWORD.search(lowered):
        lowered = _NO_FAILURES.sub("", lowered)
        kinds = [match.lastgroup for match in _KEYWORD.finditer(lowered)]
        # The first word is the line's level: `warning: download failed, retrying` is a warning.
        level = next((kind for kind in kinds if kind in ("warning", "failure")), None)
        if level:
            return Mark.WARNING if level == "warning" else Mark.FAILURE
    if match := _CLASS_NAME.search(view) or (not view.isascii() and _CHINESE.search(view)):
        return Mark.WARNING if match[1] else Mark.FAILURE
    if _FAILURE_SIGN.match(view):
        # go shows what a passing test logs in the form of a compiler's error, but indented.
        return SUSPECT if in_tests and view[0] == " " and "_test.go:" in view else Mark.FAILURE
    if _SUMMARY.search(view.lower()):
        return Mark.SUMMARY
    if keyword and kinds:
        return SUSPECT if "suspect" in kinds else Mark.SKIP
    return None


def classify_long(line: str) -> str | None:
    """The mark of a line that is too long for the patterns."""
    lowered = line.lower()
    return Mark.FAILURE if any(word in lowered for word in ("error:", "error ", "failed", "fatal", "panic")) else None


def starts_failure(view: str) -> bool:
    """Whether a line opens a failure, and does not just hold a word for one."""
    return bool(_CLASS_NAME.search(view) or _FAILURE_SIGN.match(view) or _KEYWORD.search(view.lstrip()[:12].lower()))


def is_activity(view: str) -> bool:
    """Whether a line only says what a tool is busy with: `Compiling serde`, `[12/340] Linking`."""
    return bool(_ACTIVITY.match(view))
