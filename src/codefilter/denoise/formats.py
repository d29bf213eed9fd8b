"""What test runners and CI services print. To support another, add an entry.

Patterns match from the start of a line without colour codes. An entry's patterns are compiled only if the log holds
one of its `signatures`, which are plain strings.
"""

from typing import NamedTuple

NEVER = "(?!)"


class TestFormat(NamedTuple):
    name: str
    signatures: tuple[str, ...]
    passed: str
    skipped: str
    failure_start: str
    failure_end: str
    # These lines at the top of a failure say which test it was. Failures are compared without them.
    failure_label: str = NEVER
    # This introduces a test before its result is known. A group called `name` ties it to `passed` and `failure_start`.
    announcement: str = NEVER
    # This belongs to the result above it.
    detail: str = NEVER
    # This heads the tests below it although they are not indented further.
    heading: str = NEVER


TEST_FORMATS = (
    TestFormat(
        "pytest",
        signatures=("test session starts", " PASSED", "= FAILURES =", "= ERRORS =", "%]", " passed in "),
        passed=r"\S+::.* PASSED(?: +\[[ \d%/]+\]| +[\d.]+m?s)?$|(?:\[gw\d+\] (?:\[[ \d%/]+\] )?)?PASSED \S+::"
        r"|PASSED(?: +\[[ \d%/]+\])?$|(?:\S+ )?\.+ +\[[ \d%/]+\]$|[\d.]+s (?:call|setup|teardown) +\S",
        skipped=r"(?:\S+::\S+ |\S+::[^\[]+\[.*?\] |\[gw\d+\] (?:\[[ \d%/]+\] )?)?(?:SKIPPED|XFAIL|XPASS|RERUN)\b"
        r"|(?:\S+ )?\.*+[sxXFER][.sxXFER]*+ +\[[ \d%/]+\]$",
        failure_start=r"_+ (?!_ ).+ _+$|=+ (?:FAILURES|ERRORS) =",
        failure_end=r"=+ .+ =+$|-+ (?:Captured|coverage:|generated) |_+ coverage: |\d+ (?:failed|passed|error)",
        failure_label=r"\w+ = |ImportError while importing test module",
        announcement=r"\S+\.py::\S+$",
    ),
    TestFormat(
        "unittest",
        signatures=(" ... ok", "\nRan "),
        passed=r".* \.\.\. ok$|ok$",
        skipped=r".* \.\.\. (?:skipped|expected failure|unexpected success)",
        failure_start=r"(?:FAIL|ERROR): \S+ \(",
        failure_end=r"={70}$|Ran \d+ tests? in |Std(?:out|err):$",
        announcement=r"test\w* \([\w.]+\)$",
    ),
    TestFormat(
        "Vitest",
        signatures=(" RUN  v", "Test Files ", "⎯⎯"),
        passed=r"\s*[✓√] (?!.*\| \d+ (?:skipped|todo))|·+$",
        skipped=r"\s*[↓□] |\s*[✓√] .*\| \d+ (?:skipped|todo)",
        failure_start=r" FAIL  |⎯+ (?:Unhandled|Uncaught) ",
        failure_end=r"⎯+(?:\[\d+/\d+\]⎯*| Failed .*)?$| Test Files ",
    ),
    TestFormat(
        "Jest",
        signatures=("Test Suites:", "PASS ", "✓ ", "  ● "),
        passed=r"\s*[✓√] (?!.*\| \d+ (?:skipped|todo))| ?PASS +\S",
        skipped=r"\s*[○✎] ",
        failure_start=r"  ● (?!Console$)",
        failure_end=r" ?(?:PASS|FAIL) |Test Suites: |Summary of all failing|  ● Console$|  console\.\w+$",
    ),
    TestFormat(
        "TAP",
        signatures=("TAP version", "\nok 1", " ok 1 "),
        passed=r"\s*ok \d+\b(?!.*# (?i:skip|todo))(?: - (?P<name>.*))?|\s+1\.\.\d+$",
        skipped=r"\s*ok \d+\b.*# (?i:skip|todo)",
        failure_start=r"\s*not ok\b(?: \d+ - (?P<name>.*))?",
        failure_end=r"\s*(?:ok \d|# Subtest: |1\.\.\d+$)|# tests ",
        failure_label=r"\s+(?:---$|duration_ms: |location: |type: )",
        announcement=r"\s*# Subtest: (?P<name>.*)",
        detail=r"\s+(?:---$|\.\.\.$|duration_ms: |type: )",
    ),
    TestFormat(
        "Node spec",
        signatures=("✔ ", "ℹ tests "),
        passed=r"\s*✔ (?!.*ms\) # )|\s*▶ .* \([\d.]+ms\)$",
        skipped=r"\s*[﹣⚠] |\s*✔ .*ms\) # ",
        failure_start=r"\s*✖ .*ms\)",
        failure_end=r"\s*[✔▶﹣ℹ] |test at |✖ failing tests",
    ),
    TestFormat(
        "cargo",
        signatures=("test result: ", "\nrunning ", "Nextest run"),
        passed=r"test .+ \.\.\. ok(?: <[\d.]+s>)?$|\.+ \d+/\d+$|\s+PASS \[",
        skipped=r"test .+ \.\.\. ignored|\s+SKIP \[",
        failure_start=r"thread '.*panicked at ",
        failure_end=r"---- .+ ----$|failures:$|test |\s+(?:PASS|FAIL|Summary) \[",
        heading=r"\s+(?:Running|Doc-tests) ",
    ),
    TestFormat(
        "go",
        signatures=("=== RUN ", "--- FAIL: ", "ok  \t"),
        passed=r"\s*--- PASS: (?P<name>\S+)|ok  \t(?!.*coverage:)|\?   \t",
        skipped=r"\s*--- SKIP: ",
        failure_start=r"\s*--- FAIL: (?P<name>\S+)|panic: |fatal error: |WARNING: DATA RACE",
        failure_end=r"=== [A-Z]+ |\s*--- (?:PASS|SKIP): |(?:ok  |FAIL|\?   )\t|(?:PASS|FAIL)$",
        announcement=r"=== (?:RUN|PAUSE|CONT|NAME) +(?P<name>\S+)",
    ),
)


class CiFormat(NamedTuple):
    """Where a service's steps end. These patterns are searched for anywhere in a line that holds a signature."""

    name: str
    signatures: tuple[str, ...]
    # The lines since the last boundary belong to a step that finished well, that failed, or that gave no result.
    finished: str
    failed: str
    undecided: str = NEVER
    # This is a whole line that is only for the service's own viewer.
    bookkeeping: str = NEVER
    # This starts the line that says which job of a matrix the log is from.
    title: str = NEVER


# Travis folds its own phases. A build's scripts may fold anything, failures included.
_TRAVIS_PHASE = (
    r"(?:\w+_info|git\.\w+|(?:before_|after_)?(?:install|deploy|cache)|before_script|after_\w+|apt|rvm|nvm|services"
    r"|docker_mtu\w*|resolvconf|announce|\w+[.-](?:install|setup|deps|info)\w*)(?:[.\w]*)(?:\r|$)"
)
_GITLAB_PHASE = (
    r"\d+:(?!step_|build_script|after_script)(?:prepare|get_sources|restore|download|archive|upload|cleanup)"
)

CI_FORMATS = (
    CiFormat(
        "Travis CI",
        signatures=("travis_", " exited with "),
        finished=rf'" exited with 0\.$|travis_fold:end:{_TRAVIS_PHASE}',
        failed=r'" (?:failed and )?exited with [1-9]\d*(?:\.$| during)',
        undecided=rf"travis_fold:start:{_TRAVIS_PHASE}",
        bookkeeping=r"(?:travis_(?:time|fold):\S+\s*)+$",
    ),
    CiFormat(
        "GitHub Actions",
        signatures=("##[", "Complete job name: "),
        finished=r"^##\[(?:group\]Run |section\]Finishing)",
        failed=r"^##\[error\]",
        bookkeeping=r"##\[endgroup\]$",
        title="Complete job name: ",
    ),
    CiFormat(
        "GitLab CI",
        signatures=("section_start:", "section_end:", "ERROR: Job failed"),
        finished=rf"section_end:{_GITLAB_PHASE}",
        failed=r"section_end:\d+:(?:step_|build_)script|^ERROR: Job failed",
        undecided=rf"section_start:{_GITLAB_PHASE}",
    ),
)
