import json
import subprocess
import sys

from denoise.logs import FAILING

from codefilter.denoise.hooks.cli import main

# Asks a question of its own under the same id, then answers with the result that the request carries.
SERVER = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    print(json.dumps({"id": request["id"], "method": "roots/list"}))
    print(json.dumps({"id": request["id"], "result": request["params"]["reply"]}), flush=True)
print("not JSON")
sys.exit(5)
"""
SETTINGS = {
    "mcpServers": {
        "local": {"command": sys.executable, "args": ["-c", SERVER, "--", "x"], "env": {"A": "1"}},
        "bare": {"command": "server"},
        "remote": {"type": "http", "url": "https://example.org/mcp"},
    },
    "other": 1,
}


def test_install_twice_and_remove_give_back_the_settings(tmp_path):
    path = tmp_path / ".mcp.json"
    path.write_text(json.dumps(SETTINGS))
    assert [main(["hooks", "install", "mcp"]) for _ in range(2)] == [0, 0]
    servers = json.loads(path.read_text())["mcpServers"]
    assert servers["bare"]["args"] == ["-P", "-m", "codefilter", "hooks", "proxy", "--", "server"]
    assert servers["remote"] == SETTINGS["mcpServers"]["remote"]
    assert main(["hooks", "install", "mcp", "--server", "absent"]) == 2
    assert main(["hooks", "remove", "mcp"]) == 0
    assert json.loads(path.read_text()) == SETTINGS


def test_the_proxy_changes_only_the_log_of_a_run(tmp_path):
    path = tmp_path / ".mcp.json"
    path.write_text(json.dumps(SETTINGS))
    main(["hooks", "install", "mcp", "--server", "local"])
    entry = json.loads(path.read_text())["mcpServers"]["local"]
    result = {
        "content": [
            {"type": "text", "text": FAILING},
            {"type": "image", "data": "AA=="},
            {"type": "text", "text": json.dumps({"log": FAILING})},
        ],
        "isError": True,
        "structuredContent": {"runs": [{"log": FAILING, "status": 1}], "name": "unit"},
    }
    calls = [("tools/call", "run_tests"), ("tools/call", "read_file"), ("prompts/get", "run_tests")]
    requests = "".join(
        json.dumps({"id": number, "method": method, "params": {"name": name, "reply": result}}) + "\n"
        for number, (method, name) in enumerate(calls)
    )
    process = subprocess.run([entry["command"], *entry["args"]], input=requests, capture_output=True, text=True)
    *lines, last = process.stdout.splitlines()
    assert (process.returncode, process.stderr, last) == (5, "", "not JSON")
    assert [json.loads(line)["method"] for line in lines[::2]] == ["roots/list"] * 3
    ran, read, other = (json.loads(line)["result"] for line in lines[1::2])
    assert read == other == result
    text = ran["content"][0]["text"]
    assert "E       assert 300 == 299" in text
    assert len(text) < len(FAILING) / 4
    assert ran == {
        "content": [
            {"type": "text", "text": text},
            result["content"][1],
            {"type": "text", "text": json.dumps({"log": text})},
        ],
        "isError": True,
        "structuredContent": {"runs": [{"log": text, "status": 1}], "name": "unit"},
    }
