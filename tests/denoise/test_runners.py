import pytest
from denoise.logs import PASSING, TESTS, TIMED, assert_cut_but_kept, expand, pytest_failure, pytest_log, result_lines

from codefilter.denoise import denoise

# For each runner: how it prints a pass, what stands among the passes, and how the run ends.
RUNS = {
    "pytest": (
        "tests/test_{area}.py::test_{name} PASSED [ 50%]",
        "tests/test_a.py::test_pdf SKIPPED (no renderer) [ 50%]\ntests/test_a.py::test_total FAILED [ 50%]\n",
        "==== FAILURES ====\n" + pytest_failure("test_total", 300) + "==== 1 failed, 180 passed in 1s ====\n",
    ),
    "unittest": (
        "test_{name} (test_{area}.Case.test_{name}) ... ok",
        "test_gpu (t.Case.test_gpu) ... skipped 'no gpu'\ntest_key (t.Case.test_key) ... ERROR\n",
        "ERROR: test_key (t.Case.test_key)\nTraceback (most recent call last):\nKeyError: 'tenant'\n\n"
        "Ran 182 tests in 0.013s\n\nFAILED (errors=1, skipped=1)\n",
    ),
    "Vitest, an uncaught error after all tests pass": (
        " ✓ {area}.test.js > {name} 2ms",
        " ↓ late.test.js > refund flow\n",
        "⎯⎯⎯⎯⎯ Uncaught Exception ⎯⎯⎯⎯⎯\nError: socket closed late\n ❯ Timeout._onTimeout late.test.js:2:53\n"
        " Test Files  7 passed (7)\n      Tests  180 passed\n     Errors  1 error\n",
    ),
    "Jest, a suite that fails to load": (
        "    ✓ {area} {name} (2 ms)",
        "FAIL src/load.test.js\n  ● Test suite failed to run\n\n    Cannot find module './nowhere'\n\n"
        "    > 1 | require('./nowhere');\nPASS src/slow.test.js (6.1 s)\n",
        "Test Suites: 1 failed, 6 passed, 7 total\nTests:       180 passed, 180 total\n",
    ),
    "TAP": (
        "# Subtest: {area} {name}\nok {n} - {area} {name}\n  ---\n  duration_ms: 1.5\n  ...",
        "# Subtest: vat\nnot ok 91 - vat\n  ---\n  expected: 21\n  actual: 19\n  ...\nok 92 - off # SKIP no db\n",
        "1..182\n# tests 182\n# pass 180\n# fail 1\n",
    ),
    "Node spec": (
        "✔ {area} {name} (1.53ms)",
        "✖ adds vat (3.7ms)\n  AssertionError: 19 !== 21\n      at tax.test.js:1:117\n✔ later (0.2ms) # TODO\n",
        "ℹ tests 182\nℹ pass 180\nℹ fail 1\n",
    ),
    "cargo": (
        "test {area}::{name} ... ok",
        "test heavy ... ignored\ntest vat ... FAILED\n",
        "failures:\n\n---- vat stdout ----\nrate table v7\nthread 'vat' panicked at src/lib.rs:9:5:\n  left: 19\n"
        " right: 21\n\ntest result: FAILED. 180 passed; 1 failed; 1 ignored\n",
    ),
    "go": (
        "=== RUN   Test_{area}_{name}\n    x_test.go:{n}: fixture ready\n--- PASS: Test_{area}_{name} (0.00s)",
        "=== RUN   TestVat\n    x_test.go:3: got 19, want 21\n--- FAIL: TestVat (0.00s)\n",
        "FAIL\nFAIL\tshop/tax\t0.009s\n",
    ),
}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("runner", RUNS)
def test_passes_go_and_all_else_stays(runner, line_end):
    passed, middle, end = RUNS[runner]
    log = (result_lines(passed, TESTS[:90]) + middle + result_lines(passed, TESTS[90:]) + end).replace("\n", line_end)
    result = denoise(log, task="Why do the tests fail?", exit_code=1)
    assert_cut_but_kept(result, log, (middle + end).replace("\n", line_end))
    assert expand(result, log) == log


def test_an_import_error_at_collection_stays_with_its_file():
    error = (
        "==== ERRORS ====\n____ ERROR collecting tests/test_api.py ____\ntests/test_api.py:1: in <module>\n"
        "    import shop.gateway\nE   ModuleNotFoundError: No module named 'shop.gateway'\n"
    )
    log = pytest_log(error, "180 passed, 1 error")
    assert_cut_but_kept(denoise(log), log, error + "======= 180 passed, 1 error in 2.35s =======")


def test_colour_codes_do_not_hide_a_result():
    plain = pytest_log("tests/test_a.py::test_total FAILED [ 99%]\n", "1 failed, 180 passed")
    log = plain.replace("PASSED", "\x1b[32mPASSED\x1b[0m").replace("1 failed", "\x1b[1m1\x1b[0m \x1b[31mfailed\x1b[0m")
    result = denoise(log)
    assert_cut_but_kept(result, log, "======= 1 failed, 180 passed in 2.35s =======")
    assert expand(result, plain) == plain


def test_a_killed_run_shows_where_it_stopped():
    log = pytest_log("tests/test_net.py::test_waits_for_ever ", summary="")
    result = denoise(log, exit_code=137)
    assert result.text.endswith("test_expires_bad_date PASSED          [ 50%]\ntests/test_net.py::test_waits_for_ever ")
    assert expand(result, log) == log


def test_the_status_mark_decides_and_not_the_name():
    log = PASSING.replace("login.py::test_sorts_blank", "login.py::test_FAIL_page[error]").replace(
        "mailer.py::test_sorts_blank PASSED", "mailer.py::test_PASSED_banner FAILED"
    )
    result = denoise(log)
    assert "test_FAIL_page" not in result.text
    assert "test_PASSED_banner FAILED" in result.text
    assert expand(result, log) == log


def test_failures_that_differ_in_one_number_stay_and_an_identical_one_is_a_reference():
    first, second, third = (pytest_failure(*case) for case in [("test_a", 300), ("test_b", 301), ("test_c", 300)])
    log = pytest_log("==== FAILURES ====\n" + first + second + third, "3 failed")
    text = denoise(log).text
    assert first + second + third.split("\n")[0] in text
    assert text.count("assert 300 == 299") == 1
    start = log.split("\n").index("    def check():") + 1
    assert f"(repeat of {start}-{start + 7})" in text


def test_carriage_returns_inside_a_failure_stay():
    diff = "E       " + "".join(f"row {n}/9 of the report is 100% different from the stored one\r" for n in range(9))
    log = pytest_log("==== FAILURES ====\n____ test_report ____\n" + diff + "\n", "1 failed")
    assert_cut_but_kept(denoise(log), log, diff)


def test_results_that_end_in_a_percentage_are_not_frames_of_a_bar():
    log = pytest_log("tests/test_a.py::test_pdf SKIPPED [ 99%]\n").replace("\n", "\r")
    assert denoise(log).text == log


def test_a_slow_test_stays():
    log = TIMED.replace(" ✓ login.test.js > sorts_blank", " ✓ login.test.js > hashes 351ms\n ✓ login.test.js > sorts")
    assert_cut_but_kept(denoise(log), log, " ✓ login.test.js > hashes 351ms")


def test_a_short_run_is_unchanged():
    assert denoise(PASSING[:3_999]).text == PASSING[:3_999]
    assert denoise(PASSING[:4_000]).handle
