"""What the ranking keeps of logs from tools that it has no format for."""

import random

import pytest
from denoise.logs import ANY_MARKER, PASSING, assert_cut_but_kept, build_log, expand, pytest_log

from codefilter.denoise import Settings, denoise

WORDS = [
    "amber",
    "birch",
    "cedar",
    "delta",
    "ember",
    "fjord",
    "grove",
    "haven",
    "inlet",
    "jetty",
    "knoll",
    "ledge",
    "marsh",
    "nook",
    "oasis",
    "plain",
    "ridge",
]


def chatter(count, seed=0):
    """Lines that have no template in common."""
    choose = random.Random(seed).choices
    return "".join(" ".join(choose(WORDS, k=8)) + "\n" for _ in range(count))


def lint_report(level):
    return "".join(
        f"FILE: /app/src/{word}.php\n{'-' * 60}\n"
        + "".join(f" {row} | {level} | Line exceeds 120 characters; contains {row + 20} characters\n" for row in rows)
        + "\n"
        for word, rows in zip(WORDS, (range(100 + 10 * n, 108 + 10 * n) for n in range(99)), strict=False)
    )


def test_an_unknown_tools_log_is_cut_although_nothing_repeats():
    log = chatter(1_500) + "frob: fatal: the ledger is locked\n" + chatter(1_500, seed=1)
    assert_cut_but_kept(denoise(log, exit_code=1), log, "frob: fatal: the ledger is locked", at_most=0.2)


def test_prose_is_no_log():
    assert denoise(chatter(400), exit_code=0).handle is None


def test_a_line_that_shares_a_rare_name_with_the_error_stays():
    cause = "picked zstdlib 9.0.3 from the mirror\n"
    log = chatter(200) + cause + chatter(3_000, seed=1) + "ImportError: zstd has no frames\n"
    assert_cut_but_kept(denoise(log, exit_code=1), log, cause)


@pytest.mark.parametrize(
    ("options", "ending"),
    [
        ({"command": "vendor/bin/phpcs", "exit_code": 1}, ""),
        ({"exit_code": 1}, "make: *** [check] Error 1\n"),
        ({"exit_code": 1}, "error: warnings are treated as errors\n"),
        ({"task": "Fix the warnings", "exit_code": 0}, ""),
    ],
)
def test_warnings_stay_when_they_are_the_failure_or_the_task(options, ending):
    log = build_log(1_500) + lint_report("WARNING") + ending
    assert_cut_but_kept(denoise(log, **options), log, lint_report("WARNING").replace("-" * 60, ""))
    assert denoise(build_log() + lint_report("WARNING"), exit_code=0).text.count("| WARNING |") < 15


@pytest.mark.parametrize("level", ["WARNING", "ERROR"])
@pytest.mark.parametrize("limit", [0, 700, 1_500, 4_000])
def test_a_diagnostic_is_never_parted_from_its_heading(level, limit):
    def places(text):
        heading = None
        for line in text.split("\n"):
            heading = line if line.startswith("FILE: ") else heading
            if f"| {level} |" in line:
                yield heading, line

    log = build_log() + lint_report(level) + build_log()
    kept = set(places(denoise(log, exit_code=0, settings=Settings(max_chars=limit)).text))
    assert kept
    assert kept <= set(places(log))


@pytest.mark.parametrize(
    "prefix",
    [
        "",
        "2026-05-06T20:24:53.{n:07}Z ",
        "build\tRun make\t2026-05-06T20:24:53.{n:07}Z ",
        "\x1b_bk;t=1725840{n:06}\x07",
        "[10:00:00.{n:04}] ",
        "web-{n}  | ",
        "#7 {n}.25 ",
        "(Worker pid={n}) ",
    ],
)
def test_one_error_repeated_behind_any_prefix_becomes_the_first_and_a_count(prefix):
    lines = ["src/log.h:45:30: error: 'is_text' is not a member of 'fmt'"] * 344 + ["a", "b", "c"]
    log = "".join(f"{prefix.format(n=n)}{line}\n" for n, line in enumerate(lines))
    result = denoise(log, exit_code=1)
    assert_cut_but_kept(result, log, log.partition("\n")[0], at_most=0.05)
    assert expand(result, log) == log
    hidden = [int(marker[2]) - int(marker[1]) + 1 for marker in ANY_MARKER.finditer(result.text)]
    assert sum(hidden) + result.text.count("is_text") == 344
    assert " error lines)" in result.text


def test_a_long_run_of_skips_becomes_the_first_and_a_count():
    skips = "".join(f"tests/test_gpu.py::test_kernel_{n} SKIPPED (no device) [ 99%]\n" for n in range(1_700))
    log = pytest_log(skips + PASSING.partition("\n\n")[2], summary="")
    result = denoise(log, exit_code=0)
    assert_cut_but_kept(result, log, skips.partition("\n")[0], at_most=0.02)
    assert "(1699 skips)" in result.text
    assert skips in denoise(log, task="Which tests were skipped?").text


def test_very_long_lines_go_unless_they_are_the_error():
    flags = " ".join(f"-I/opt/{word}/include" for word in WORDS) * 20
    error = f"ld: error: duplicate symbol in {flags}\n"
    commands = "".join(f"    /usr/bin/swiftc {flags} part{n}.swift\n" for n in range(100))
    log = commands + error + commands + build_log(10)
    assert_cut_but_kept(denoise(log, exit_code=1), log, error, at_most=0.03)


def test_the_path_is_given_once():
    log = "".join(build_log(50) + f"error: shard {word} is lost\n" for word in WORDS)
    result = denoise(log, exit_code=1)
    first, *others = (marker[0] for marker in ANY_MARKER.finditer(result.text))
    assert first.endswith(f": {result.original_path}]")
    assert len(others) >= len(WORDS) - 1
    assert max(map(len, others)) < 40


def test_a_linters_findings_stay_without_a_keyword_and_the_build_before_them_goes():
    findings = "".join(f"{word} line {n}: W291 trailing space\n" for word in WORDS for n in range(10))
    log = chatter(4_000) + findings
    assert_cut_but_kept(denoise(log, command="make lint", exit_code=2), log, findings, at_most=0.25)


PAIRS = [f"{first}_{second}" for first in WORDS for second in WORDS]
ERROR = "main.c:4:1: error: no member named total"


@pytest.mark.parametrize("first", ["<frozen runpy>:128: RuntimeWarning: odd", "//app:lib", "import _imp # builtin"])
def test_a_failed_run_is_a_log_although_it_begins_like_source(first):
    log = f"{first}\n{build_log()}{ERROR}\n"
    assert_cut_but_kept(denoise(log, exit_code=1), log, ERROR)
    assert denoise(log, exit_code=0).text == log


def test_a_failed_document_keeps_its_errors_under_a_limit():
    records = [f'{{"level": "info", "request": {n}}}' for n in range(2_000)]
    records[1_000] = error = '{"level": "error", "msg": "pool exhausted"}'
    text = denoise("\n".join(records), exit_code=1, settings=Settings(max_chars=2_000)).text
    assert error in text
    assert len(text) <= 2_000


@pytest.mark.parametrize(
    "form", ["lib.h:49:25: error: could not convert 'Type::{name}' to 'int'", "ERROR worker {n} lost its lease"]
)
def test_one_error_that_comes_hundreds_of_times_becomes_the_first_and_a_count(form):
    errors = [form.format(name=name, n=n) for n, name in enumerate(PAIRS)]
    log = "\n".join([*errors, "make: *** [all] Error 1\n"])
    result = denoise(log, exit_code=2)
    assert_cut_but_kept(result, log, errors[0], at_most=0.15)
    assert " error lines)" in result.text


def test_the_same_error_stays_at_each_of_its_places():
    log = "".join(f"app.py:{n}: error: Call to untyped function\n" for n in range(1, 150))
    assert denoise(log, exit_code=1).text == log


def test_a_repeated_warning_goes_with_the_source_that_it_quotes():
    warning = "a.c:{0}:5: warning: unused variable '{1}'\n {0} | int {1};\n    |     ^\n"
    log = "".join(warning.format(*pair) for pair in enumerate(PAIRS)) + f"{ERROR}\nstopped\ncleaning\nleaving\n"
    result = denoise(log, command="cc -Xlint:all a.c", exit_code=1)
    assert_cut_but_kept(result, log, ERROR, at_most=0.1)
    assert [name for name in PAIRS if f"int {name};" in result.text and f"'{name}'" not in result.text] == []


@pytest.mark.parametrize(
    ("form", "command", "exit_code"),
    [
        ("Entpacken von {name} (1.{n}) ...", "", 1),
        ("      Start {n}: {name}\n{n}/289 Test #{n}: {name} ......   Passed    0.01 sec", "", 1),
        ("    [copy] \tcopy({name}, {n});", "", 0),
        (" create mode 100644 src/{name}.py", "git commit -m x", 0),
    ],
)
def test_a_series_is_cut_although_its_names_differ(form, command, exit_code):
    log = "".join(form.format(name=name, n=n) + "\n" for n, name in enumerate(PAIRS)) + "the end\n"
    assert_cut_but_kept(denoise(log, command=command, exit_code=exit_code), log, "the end")


def test_titles_that_name_errors_do_not_keep_the_titles_around_them():
    titles = [
        f"    raises {name.title()}Error" if n % 9 == 0 else f"    stores {name}" for n, name in enumerate(PAIRS * 4)
    ]
    log = "\n".join(["Store", *titles, "Failures:", "  1) Store sums", "1156 examples, 1 failure\n"])
    assert_cut_but_kept(denoise(log, exit_code=1), log, "  1) Store sums", at_most=0.5)


def test_warnings_stay_when_an_early_error_says_that_they_are_fatal():
    warnings = [f"{name}.java:3: warning: [removal] Integer(int) is marked for removal\n" for name in PAIRS[:100]]
    log = "".join([warnings[0], "error: warnings found and -Werror specified\n", *warnings[1:], "1 error\n"])
    assert denoise(log, command="javac -Xlint:all -Werror", exit_code=1).text == log
