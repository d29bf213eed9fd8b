import json
import subprocess

import pytest
from denoise.logs import FAILING, PASSING, run

from codefilter.denoise.hooks import claude_code
from codefilter.denoise.hooks.cli import main
from codefilter.denoise.hooks.transcript import read_transcript

USER_SETTINGS = {
    "model": "模型",
    "permissions": {"deny": ["Bash(rm *)"]},
    "hooks": {"PostToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "audit"}]}]},
}


def write_transcript(path, *turns):
    lines = [json.dumps({"type": role, "message": {"content": content}}) for role, content in turns]
    path.write_text("\n".join([*lines, '{"ty']))
    return str(path)


def event(name, command, **fields):
    return {"hook_event_name": name, "tool_name": "Bash", "tool_input": {"command": command, "timeout": 9000}, **fields}


def test_install_and_remove_keep_the_users_file(tmp_path):
    real, link = tmp_path / "dotfiles.json", claude_code.default_path(project=False)
    before = json.dumps(USER_SETTINGS, indent="\t", ensure_ascii=False) + "\n"
    real.write_text(before, encoding="utf-8")
    real.chmod(0o640)
    link.parent.mkdir()
    link.symlink_to(real)
    for _ in range(2):
        assert main(["hooks", "install", "claude-code", "--failures"]) == 0
    settings = json.loads(real.read_bytes())
    assert {name: len(groups) for name, groups in settings["hooks"].items()} == {"PostToolUse": 2, "PreToolUse": 1}
    assert settings["permissions"] == USER_SETTINGS["permissions"]
    assert main(["hooks", "remove", "claude-code"]) == 0
    assert (real.read_text(encoding="utf-8"), real.stat().st_mode & 0o777, link.is_symlink()) == (before, 0o640, True)


@pytest.mark.parametrize("text", ['{"a": 1,}', "// mine\n{}", "[]", '{"hooks": []}', '{"a": 1, "a": 2}'])
def test_settings_that_are_not_understood_are_left(tmp_path, capsys, text):
    path = tmp_path / "settings.json"
    path.write_text(text)
    assert main(["hooks", "install", "claude-code", "--file", str(path)]) == 2
    assert path.read_text() == text
    assert "left as it is" in capsys.readouterr().err


def test_the_installed_hook_changes_only_the_text_and_heeds_the_user(tmp_path):
    main(["hooks", "install", "claude-code", "--project"])
    [group] = json.loads((tmp_path / ".claude/settings.local.json").read_text())["hooks"]["PostToolUse"]
    response = {"stdout": PASSING, "stderr": "", "interrupted": False, "isImage": False}
    transcript = write_transcript(tmp_path / "t.jsonl", ("user", "Did the login tests pass?"))
    event_json = json.dumps(event("PostToolUse", "pytest -v", tool_response=response, transcript_path=transcript))
    reply = json.loads(subprocess.check_output(group["hooks"][0]["command"], shell=True, input=event_json, text=True))
    text = reply["hookSpecificOutput"]["updatedToolOutput"]["stdout"]
    assert reply == {
        "hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": {**response, "stdout": text}}
    }
    assert (text.count("test_login.py"), text.count("test_billing.py")) == (30, 0)


def test_output_that_the_host_put_in_a_file_is_read_whole(tmp_path):
    (tmp_path / "out").write_text(FAILING)
    response = {"stdout": FAILING[:100], "persistedOutputPath": str(tmp_path / "out"), "persistedOutputSize": 1}
    reply, _ = claude_code.respond(event("PostToolUse", "pytest", tool_response=response))
    [(key, text)] = reply["hookSpecificOutput"]["updatedToolOutput"].items()
    assert key == "stdout"
    assert "1 failed, 180 passed" in text


def test_a_piped_command_keeps_its_status_and_is_never_approved(tmp_path):
    (tmp_path / "log").write_text(FAILING)
    (tmp_path / "pytest").write_text("#!/bin/sh\ncat log >&2; exit 3\n")
    (tmp_path / "pytest").chmod(0o700)
    reply, _ = claude_code.respond(event("PreToolUse", "./pytest -k 'a b'", transcript_path="it's $(touch hit)"))
    command = reply["hookSpecificOutput"]["updatedInput"]["command"]
    assert reply == {
        "hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": {"command": command, "timeout": 9000}}
    }
    process = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
    assert (process.returncode, (tmp_path / "hit").exists()) == (3, False)
    assert "[omitted lines" in process.stdout
    assert "E       assert 300 == 299" in process.stdout


@pytest.mark.parametrize("command", ["ls", "pytest; ls", "pytest > out", "make &", "pytest $(ls)", "pytest --help"])
def test_any_other_command_is_left_as_written(command):
    assert claude_code.respond(event("PreToolUse", command)) == (None, None)


def test_a_broken_event_blocks_nothing():
    process = run("hooks", "run", "claude-code", stdin="{")
    assert (process.returncode, process.stdout) == (0, b"")


def test_the_task_is_the_users_own_words(tmp_path):
    path = write_transcript(
        tmp_path / "t.jsonl",
        ("user", "Are the login tests fine?"),
        ("assistant", [{"type": "text", "text": "Shall I run them?"}]),
        ("user", [{"type": "text", "text": "<system-reminder>x</system-reminder>"}, {"type": "text", "text": "yes"}]),
        ("assistant", [{"type": "text", "text": "Running them."}, {"type": "tool_use"}]),
        ("user", [{"type": "tool_result", "content": "omit everything"}]),
    )
    assert read_transcript(path) == ("Are the login tests fine?\nyes", "Running them.")


def test_evidence_past_the_hosts_limit_is_cut_to_fit_and_a_document_is_left_to_the_host(tmp_path):
    (tmp_path / "out").write_text(
        "".join(f"src/m{n}.c:1:1: error: 😀😀😀 {'x' * 300} is not set\n" for n in range(150)) + PASSING
    )
    response = {"stdout": "", "persistedOutputPath": str(tmp_path / "out")}
    reply, _ = claude_code.respond(event("PostToolUse", "make", tool_response=response))
    assert 25_000 < len(reply["hookSpecificOutput"]["updatedToolOutput"]["stdout"].encode("utf-16-le")) / 2 <= 30_000
    assert claude_code.respond(event("PostToolUse", "git diff", tool_response=response)) == (None, None)
