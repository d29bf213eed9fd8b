"""Gemini CLI and Codex CLI, with events and transcripts laid out as those programs write them; and `hooks status`."""

import json
import subprocess

import pytest
from denoise.logs import FAILING, PASSING

from codefilter.denoise.hooks import codex, gemini
from codefilter.denoise.hooks.cli import main

TASK = "Did the login tests pass?"
GEMINI_TAIL = "\nExit Code: 1\nProcess Group PGID: 7\n</untrusted_context>"


def write_lines(path, *entries):
    path.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    return str(path)


def gemini_event(tmp_path, output=FAILING, **response):
    transcript = write_lines(
        tmp_path / "gemini.jsonl",
        {"type": "user", "content": [{"text": "<session_context>billing</session_context>"}]},
        {"type": "user", "content": [{"text": TASK}]},
        {"$set": {}},
        {"type": "gemini", "content": ""},
    )
    return {
        "hook_event_name": "AfterTool",
        "tool_name": "run_shell_command",
        "tool_input": {"command": "pytest -v"},
        "tool_response": {"llmContent": f"<untrusted_context>\nOutput: {output}{GEMINI_TAIL}", **response},
        "transcript_path": transcript,
    }


def codex_event(tmp_path, output=FAILING):
    def said(role, text):
        return {"type": "response_item", "payload": {"role": role, "content": [{"type": "input_text", "text": text}]}}

    record = {"type": "CommandExecution", "id": "call_1", "aggregated_output": output, "exit_code": 1}
    transcript = write_lines(
        tmp_path / "codex.jsonl",
        said("developer", "billing"),
        said("user", "<environment_context>billing</environment_context>"),
        said("user", TASK),
        {"type": "event_msg", "payload": {"type": "item_completed", "item": record}},
    )
    return {
        "hook_event_name": "PostToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": "pytest -v"},
        "tool_response": output[:5_000],
        "tool_use_id": "call_1",
        "transcript_path": transcript,
    }


@pytest.mark.parametrize(
    ("host", "make_event", "start", "end"),
    [
        (gemini, gemini_event, "<untrusted_context>\nOutput: ====", GEMINI_TAIL),
        (codex, codex_event, "Process exited with code 1\nOutput:\n====", "in 2.35s =======\n"),
    ],
)
def test_the_installed_hook_heeds_the_task_and_keeps_the_status(tmp_path, capsys, host, make_event, start, end):
    path = host.default_path(project=False)
    path.parent.mkdir(parents=True)
    path.write_text('{"model": "mine"}')
    assert [main(["hooks", "install", host.HOST]) for _ in range(2)] == [0, 0]
    [[group]] = json.loads(path.read_text())["hooks"].values()
    event = json.dumps(make_event(tmp_path))
    text = json.loads(subprocess.check_output(group["hooks"][0]["command"], shell=True, input=event, text=True))[
        "reason"
    ]
    assert (text.count("test_login.py"), text.count("test_billing.py")) == (30, 0)
    assert (start in text, "assert 300 == 299" in text, text.endswith(end)) == (True, True, True)

    capsys.readouterr()
    assert main(["hooks", "status"]) == 0
    status = capsys.readouterr().out
    assert f"installed in {path}\n{' ' * 12} shortened 1 log, and saved " in status
    assert f" of {len(FAILING):,} characters" in status
    assert status.count("not installed") == 4
    assert main(["hooks", "remove", host.HOST]) == 0
    assert json.loads(path.read_text()) == {"model": "mine"}


def test_codex_gets_no_more_bytes_than_it_shows(tmp_path):
    errors = "".join(f"src/m{n}.c:1:1: error: {'无法连接' * 20}\n" for n in range(100))
    reply, _ = codex.respond(codex_event(tmp_path, errors + PASSING))
    assert 7_000 < len(reply["reason"].encode()) <= 10_000
    assert "of evidence had to go" in reply["reason"]


def test_a_result_stays_if_a_reply_would_hide_its_status(tmp_path):
    reply, problem = codex.respond({**codex_event(tmp_path), "transcript_path": None})
    assert (reply, "exit code" in problem) == (None, True)
    assert gemini.respond(gemini_event(tmp_path, error={"type": "sandbox"})) == (None, None)


def test_a_short_result_gets_no_reply(tmp_path):
    assert gemini.respond(gemini_event(tmp_path, "ok")) == codex.respond(codex_event(tmp_path, "ok")) == (None, None)


def test_status_survives_damaged_files(tmp_path, home, capsys):
    home.mkdir()
    (home / "savings.tsv").write_bytes(b"mcp\t1000\t100\n\xff\nmcp\t1000\t300\nmcp\t9")
    (tmp_path / ".mcp.json").write_text("{")
    assert main(["hooks", "status"]) == 0
    status = capsys.readouterr().out
    assert f"cannot read {tmp_path / '.mcp.json'}" in status
    assert "shortened 2 logs, and saved 1,600 of 2,000 characters (80%)" in status


def test_settings_keep_their_line_endings(tmp_path):
    (path := tmp_path / "settings.json").write_bytes(original := b'{\r\n\t"model": "mine"\r\n}\r\n')
    assert [main(["hooks", action, "gemini", "--file", str(path)]) for action in ("install", "remove")] == [0, 0]
    assert path.read_bytes() == original


def test_a_failed_command_is_not_left_to_the_hosts_cut_although_it_ends_in_a_listing(tmp_path):
    event = gemini_event(tmp_path, f"{PASSING * 3}error: no space\n{PASSING * 3}")
    reply, _ = gemini.respond({**event, "tool_input": {"command": "make && ls"}})
    assert len(reply["reason"]) <= 40_000
    assert "error: no space" in reply["reason"]
