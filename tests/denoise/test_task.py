import re

import pytest
from denoise.logs import PASSING, TIMED, assert_cut_but_kept, build_log

from codefilter.denoise import Settings, denoise


def lines_with(text, log):
    return "\n".join(line for line in log.split("\n") if re.search(text, line))


@pytest.mark.parametrize(
    "task",
    ["", "Did the tests pass?", "Great, did the tests pass?", "Fix the bug and run the tests", "帮我看看有没有问题"],
)
def test_a_task_about_the_outcome_needs_no_passes(task):
    assert_cut_but_kept(denoise(PASSING, task=task), PASSING, lines_with("180 passed", PASSING), at_most=0.1)


@pytest.mark.parametrize(
    ("task", "needed"),
    [
        ("Did the login tests pass?", "login"),
        ("Are the sign-in tests green?", "login"),
        ("请确认 login 相关的测试是否都通过了。", "login"),
        ("登录测试通过了吗", "login"),
        ("邮件相关的测试通过了吗？", "mailer"),
        ("Did the geocoder and scheduling tests pass?", "geocoder|scheduler"),
        ("Check that test_rounds_blank ran", "test_rounds_blank"),
    ],
)
def test_what_the_task_names_stays(task, needed):
    assert_cut_but_kept(denoise(PASSING, task=task), PASSING, lines_with(needed, PASSING), at_most=0.5)


def test_what_the_assistant_means_to_check_stays():
    result = denoise(PASSING, task="Fix the build", intent="I will confirm the webhook tests.")
    assert_cut_but_kept(result, PASSING, lines_with("webhook", PASSING))


@pytest.mark.parametrize(
    ("task", "needed"),
    [
        ("Which three tests are fastest?", " 2[012]ms"),
        ("找出最快的三个测试", " 2[012]ms"),
        ("Show the 25 slowest tests", " 1(7[5-9]|[89].)ms"),
        ("哪个测试最慢？", " 199ms"),
    ],
)
def test_a_ranking_keeps_the_timings_that_answer_it(task, needed):
    assert lines_with(needed, TIMED)
    assert_cut_but_kept(denoise(TIMED, task=task), TIMED, lines_with(needed, TIMED), at_most=0.7)


@pytest.mark.parametrize(
    "task",
    [
        "List all the tests",
        "哪些测试通过了",
        "How long did each test take?",
        "Which test ran 50th?",
        "Fix the failures and list all passing tests",
        "Run the tests and group them by feature",
        "运行测试，并按功能给用例分类",
        "Run the tests and turn them into a spec document",
        "Did the telescope tests pass?",
        "geocoder 和调度器的测试通过了吗",
        "Welche Tests prüfen die Rechnungen?",
        "Do the thing we discussed",
        "Run the tests and give me the full output",
        "Did the tests pass? " * 700,
    ],
    ids=lambda task: task[:40],
)
def test_a_task_that_needs_everything_or_is_unclear_keeps_it(task):
    assert denoise(TIMED, task=task).text == TIMED


def test_plain_progress_needs_no_judge_unless_the_task_bears_on_it():
    log, rules = build_log(), Settings(judge="none")
    assert_cut_but_kept(denoise(log, exit_code=0, settings=rules), log, "")
    assert denoise(log, task="Show the progress of the build", exit_code=0).text == log
    assert denoise(PASSING, settings=rules).text == PASSING
