"""Logs in the shapes that real tools print, and checks that hold for any shortened log."""

import re
import subprocess
import sys

AREAS = ("billing", "scheduler", "mailer", "login", "geocoder", "webhook")
VERBS = ("accepts", "rejects", "stores", "sorts", "merges", "splits", "formats", "rounds", "queues", "expires")
TESTS = [(area, f"{verb}_{thing}") for area in AREAS for verb in VERBS for thing in ("blank", "long_name", "bad_date")]
MARKER = re.compile(r"\[omitted lines (\d+)-(\d+) \(([^)]+)\): (.+)\]")
ANY_MARKER = re.compile(r"\[omitted (?:lines )?(\d+)-(\d+)(?: \(([^)]+)\))?(?:: (.+))?\]")
COMMAND = (sys.executable, "-m", "codefilter")


def result_lines(form, tests=TESTS):
    return "".join(
        form.format(area=area, name=name, n=n, ms=20 + n * 7 % 180) + "\n" for n, (area, name) in enumerate(tests, 1)
    )


def pytest_failure(name, total):
    return (
        f"{'_' * 20} {name} {'_' * 20}\n\n    def check():\n        order = load_order(store, 'fixtures/orders.json')\n"
        "        order.apply(discounts_for(order.customer), rounding='half even')\n>       assert order.total == 299\n"
        f"E       assert {total} == 299\nE        +  where {total} = <Order of 3 items in EUR>.total\n\n"
        "tests/checks.py:8: AssertionError\n"
    )


def pytest_log(middle="", summary="180 passed"):
    return (
        "======= test session starts =======\ncollecting ... collected 180 items\n\n"
        + result_lines("tests/test_{area}.py::test_{name} PASSED          [ 50%]")
        + middle
        + (f"======= {summary} in 2.35s =======\n" if summary else "")
    )


PASSING = pytest_log()
FAILING = pytest_log("======= FAILURES =======\n" + pytest_failure("test_total", 300), "1 failed, 180 passed")
TIMED = (
    " RUN  v3.2.7 /project\n\n" + result_lines(" ✓ {area}.test.js > {name} {ms}ms") + "\n Test Files  6 passed (6)\n"
)


def build_log(count=400):
    return "".join(f"[{n}/{count}] Building C object src/part{n}.c.o\n" for n in range(count))


def run(*arguments, stdin=b"", **options):
    data = stdin.encode() if isinstance(stdin, str) else stdin
    return subprocess.run([*COMMAND, *map(str, arguments)], input=data, capture_output=True, timeout=60, **options)


def expand(result, original):
    """Put each gap's lines back. This gives the original only if kept lines are verbatim and every range is right."""
    lines, rebuilt = original.split("\n"), []
    for line in result.text.split("\n"):
        marker = ANY_MARKER.fullmatch(line)
        if marker and line not in lines:
            assert int(marker[1]) == len(rebuilt) + 1
            rebuilt += lines[int(marker[1]) - 1 : int(marker[2])]
        else:
            rebuilt.append(line)
    return "\n".join(rebuilt)


def assert_cut_but_kept(result, original, evidence, at_most=0.3):
    assert result.problem is None
    assert len(result.text) <= at_most * len(original)
    assert [line for line in evidence.split("\n") if line.strip() and line not in result.text.split("\n")] == []
