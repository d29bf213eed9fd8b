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
        "Run the tests and give me the full output",
        "Run them again, and don't truncate the output.",
        "Muéstrame la salida completa",
        "покажи полный вывод",
        "Fix this. " * 1_000 + "Paste the raw log. " + "Thanks. " * 1_000,
    ],
    ids=lambda task: task[:40],
)
def test_a_task_that_asks_about_what_would_go_keeps_it(task):
    assert denoise(TIMED, task=task).text == TIMED


@pytest.mark.parametrize(
    "task",
    [
        "create a settings page",
        "lgtm, ship it",
        "Do the thing we discussed",
        "Did the telescope tests pass?",
        "El CI falla en mi rama, ¿puedes arreglarlo?",
        "почини тесты",
        "Add a progress bar, and don't truncate the titles in the list of files",
        "Write the full log to a file when the worker stops",
        "The page is slow.\n\nSteps:\n1. open the list\n2. scroll\n\nExpected: every row is shown.\n" * 400,
    ],
    ids=lambda task: task[:40],
)
def test_any_other_task_is_cut_as_usual(task):
    for log in (PASSING, build_log()):
        assert denoise(log, task=task, exit_code=0).text == denoise(log, exit_code=0).text != log


def test_a_name_counts_in_a_task_of_any_language():
    result = denoise(PASSING, task="Ändere bitte den Geocoder")
    assert_cut_but_kept(result, PASSING, lines_with("geocoder", PASSING))


def test_a_task_about_speed_keeps_the_slowest_steps_with_their_titles():
    steps = [f"#{n} [build {n}/60] RUN make part{n}\n#{n} 0.5 made it\n#{n} DONE {n % 9}.5s\n" for n in range(1, 200)]
    steps[90] = steps[90].replace("DONE 1.5s", "DONE 475.9s")
    log = "".join(steps)
    result = denoise(log, task="speed up the docker build", exit_code=0)
    assert_cut_but_kept(result, log, "#91 [build 91/60] RUN make part91\n#91 DONE 475.9s", at_most=0.7)


def test_plain_progress_needs_no_judge_unless_the_task_bears_on_it():
    log, rules = build_log(), Settings(judge="none")
    assert_cut_but_kept(denoise(log, exit_code=0, settings=rules), log, "")
    assert denoise(log, task="Show the progress of the build", exit_code=0).text == log
    assert denoise(PASSING, settings=rules).text == PASSING
