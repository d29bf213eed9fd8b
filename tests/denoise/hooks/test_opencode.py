import json
import shutil
import subprocess

import pytest
from denoise.logs import FAILING, PASSING

from codefilter.denoise.hooks import opencode
from codefilter.denoise.hooks.cli import main

HOST = """
import plugin from "./plugin.mjs";
import { readFileSync } from "node:fs";
const log = readFileSync(0, "utf8");
const data = [{ info: { role: "user" }, parts: [{ type: "text", text: "登录测试通过了吗" }] }];
const hooks = await plugin.server({ client: { session: { messages: async () => ({ data }) } } });
const results = {};
for (const tool of ["bash", "read"]) {
  results[tool] = { title: "t", output: log, metadata: { exit: 0 } };
  await hooks["tool.execute.after"]({ tool, sessionID: "s", args: { command: "pytest -v" } }, results[tool]);
}
console.log(JSON.stringify(results));
"""


def test_install_and_remove_touch_only_the_plugin():
    path = opencode.default_path(project=False)
    assert main(["hooks", "install", "opencode"]) == 0
    assert list(path.parent.iterdir()) == [path]
    assert main(["hooks", "remove", "opencode"]) == 0
    assert not path.exists()
    path.write_text("// mine")
    assert [main(["hooks", action, "opencode"]) for action in ("install", "remove")] == [2, 2]
    assert path.read_text() == "// mine"


def test_output_that_the_host_cut_is_read_whole_and_its_note_stays(tmp_path):
    note = "\n\n<shell_metadata>\nshell tool terminated command after exceeding timeout\n</shell_metadata>"
    (tmp_path / "out").write_text(FAILING + PASSING)
    reply, _ = opencode.respond({"messages": [], "output": PASSING + note, "saved": str(tmp_path / "out")})
    assert "E       assert 300 == 299" in reply["output"]
    assert reply["output"].endswith(note)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_the_plugin_shortens_shell_output_for_the_users_task():
    main(["hooks", "install", "opencode", "--file", "plugin.mjs"])
    output = subprocess.check_output(["node", "--input-type=module", "-e", HOST], input=PASSING.encode())
    results = json.loads(output)
    text = results["bash"].pop("output")
    assert (text.count("test_login.py"), text.count("test_billing.py")) == (30, 0)
    assert results["bash"] == {"title": "t", "metadata": {"exit": 0}}
    assert results["read"]["output"] == PASSING
