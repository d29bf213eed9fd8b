"""The rest of the edited file, in the requests of each editor, which hold only a part of it."""

import pytest
from support.toy_code import write_repository


def filler(start):
    return "".join(f"def step_{n}(a_{n}):\n    return a_{n} * {n}\n\n\n" for n in range(start, start + 30))


STEPS = "    handle = open_socket(port)\n    handle.set_timeout(seconds)\n"
TWIN = f"def first(port):\n{STEPS}    handle.listen(TWIN)\n\n\n"
MINE, ANSWER, END = f"def mine(port):\n{STEPS}", "    handle.listen(ANSWER)", "\n    return handle\n\n\n"
SHAPES = {
    "llama.vim": lambda prefix, suffix: ("/infill", {"input_prefix": prefix, "input_suffix": suffix}),
    "zed": lambda prefix, suffix: (
        "/v1/completions",
        {"prompt": f"<fim_prefix>{prefix}<fim_suffix>{suffix}<fim_middle>"},
    ),
    "continue": lambda prefix, suffix: (
        "/v1/completions",
        {"prompt": f"<fim_prefix>\n# pkg/net.py\n{prefix}<fim_suffix>{suffix}<fim_middle>"},
    ),
    "openai": lambda prefix, suffix: ("/v1/completions", {"prompt": prefix, "suffix": suffix, "path": "pkg/net.py"}),
}


@pytest.fixture
def prompts(start, default, upstream, tmp_path):
    """The generator's prompt for each editor's request, with `saved` on disk."""

    def ask(saved, prefix, suffix):
        repo = write_repository(tmp_path / "net", {"pkg/net.py": saved, "pkg/other.py": "print(customer.name)\n"})
        client = start(repo, str(default.bundle), upstream=upstream.url, settings=["filter.thresholds.pos=0"])
        for shape in SHAPES.values():
            route, body = shape(prefix, suffix)
            client.post(route, json=body).raise_for_status()
        assert len(upstream.prompts) == len(SHAPES)
        return upstream.prompts

    return ask


@pytest.mark.parametrize("side", ["above", "below"])
@pytest.mark.parametrize("saved_line", [ANSWER, ""], ids=["newer", "older"])
def test_code_beyond_what_was_sent_is_found_and_the_saved_answer_is_not(prompts, side, saved_line):
    above, below = filler(0) + MINE, END + filler(100)
    head, tail = (TWIN, "") if side == "above" else ("", TWIN)
    sent = above[-600:].partition("\n")[2], below[:400]
    for prompt in prompts(head + above + saved_line + below + tail, *sent):
        assert "TWIN" in prompt and "ANSWER" not in prompt


def test_the_answer_is_not_taken_from_where_a_function_stood_before_it_was_moved(prompts):
    saved = "import os\n\n\n" + filler(0) + MINE + ANSWER + END
    assert not any("ANSWER" in prompt for prompt in prompts(saved, "import os\n\n\n" + MINE, END + filler(0)))


def test_deleted_lines_do_not_come_back_into_the_prefix(prompts):
    prefix = "\ndef a():\n  b = 1\n  c = 2\n  d = 3\n  e = 4\n"
    for prompt in prompts("DELETED = 1\n" + prefix, prefix, ""):
        assert "DELETED" not in prompt.rpartition("# ...")[2]
