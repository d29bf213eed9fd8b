"""What a line says about itself, in any tool's words."""

import re

from codefilter.denoise.log import FAILURE, PASS, PROGRESS, SKIP, SUMMARY, WARNING

# A word that is bad news in a rare line and routine in a frequent one.
DOUBT = "doubt"

# Words count only on their own: not in `error-chain`, `-Werror` or `src/fail/x.c`.
_TELLING = re.compile(
    r"(?<![\w./-])(?:(?P<warning>warn(?:ings?)?|deprecat\w+|overfull)"
    r"|(?P<failure>errors?|err!|fail(?:s|ed|ures?|ing)?|fatal|panic(?:ked)?|exception|traceback|abort(?:ed|ing)?"
    r"|crash(?:ed)?|killed|segmentation|segfault|dumped|denied|refused|critical|not ok|timed out|out of memory"
    r"|undefined reference|assertion|offenses)"
    r"|(?P<doubt>can(?:not|'t)|could(?: not|n't)|unable|not found|no such|undefined|unresolved|(?:un)?expected|invalid"
    r"|mismatch|conflicts?|violation|missing|corrupt\w*|rejected|timeout|nan|vulnerab\w+|problems?|issues)"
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
    """The mark that a line's own words earn it, `DOUBT`, or None."""
    if _PASS.match(view):
        return PASS
    if _BAR.match(view):
        return PROGRESS
    lowered = view.lower()
    if telling := _TELLING.search(lowered):
        lowered = _NO_FAILURES.sub("", lowered)
        kinds = [match.lastgroup for match in _TELLING.finditer(lowered)]
        # The first word is the line's level: `warning: download failed, retrying` is a warning.
        level = next((kind for kind in kinds if kind in ("warning", "failure")), None)
        if level:
            return WARNING if level == "warning" else FAILURE
    if match := _CLASS_NAME.search(view) or (not view.isascii() and _CHINESE.search(view)):
        return WARNING if match[1] else FAILURE
    if _FAILURE_SIGN.match(view):
        # go shows what a passing test logs in the form of a compiler's error, but indented.
        return DOUBT if in_tests and view[0] == " " and "_test.go:" in view else FAILURE
    if _SUMMARY.search(view.lower()):
        return SUMMARY
    if telling and kinds:
        return DOUBT if "doubt" in kinds else SKIP
    return None


def classify_long(line: str) -> str | None:
    """For a line too long for the patterns."""
    lowered = line.lower()
    return FAILURE if any(word in lowered for word in ("error:", "error ", "failed", "fatal", "panic")) else None


def announces_failure(view: str) -> bool:
    """Whether a line opens a failure, and does not just hold a word for one."""
    return bool(_CLASS_NAME.search(view) or _FAILURE_SIGN.match(view) or _TELLING.search(view.lstrip()[:12].lower()))


def is_activity(view: str) -> bool:
    """Whether a line only says what a tool is busy with: `Compiling serde`, `[12/340] Linking`."""
    return bool(_ACTIVITY.match(view))
