"""Real programs as clients: Chromium, Vim, Tabby's agent and Schemathesis."""

import json
import os
import pty
import re
import select
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from serving.rig import ABOVE, PREFIX, SUFFIX, eventually
from support.toy_code import write_repository

from codefilter.serving.options import KEY_VARIABLE

pytestmark = pytest.mark.slow

CHROMIUM_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *(["--no-sandbox"] if os.geteuid() == 0 else []),  # It does not start as root otherwise.
]


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


class Browser:
    """As much of WebDriver as one page needs."""

    def __init__(self, driver, profile):
        self._driver, self._session = driver, "/session"
        options = {"binary": program("chromium"), "args": [*CHROMIUM_FLAGS, f"--user-data-dir={profile}"]}
        capabilities = {"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}}
        self._session += "/" + self.send("", capabilities={"alwaysMatch": capabilities})["sessionId"]

    def send(self, route, **body):
        reply = self._driver.post(self._session + route, json=body)
        assert reply.is_success, reply.text
        return reply.json()["value"]

    def on(self, selector, action, **body):
        [element] = self.send("/element", using="css selector", value=selector).values()
        self.send(f"/element/{element}/{action}", **body)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((element) => element.textContent)"
        return self.send("/execute/sync", script=script, args=[selector])

    def close(self):
        self._driver.delete(self._session)


@pytest.fixture
def browser(tmp_path):
    program("chromium")
    with terminating(
        subprocess.Popen([program("chromedriver"), "--port=0"], stdout=subprocess.PIPE, text=True)
    ) as process:
        port = next(found[1] for line in process.stdout if (found := re.search(r"successfully on port (\d+)", line)))
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120) as driver:
            opened = Browser(driver, tmp_path / "profile")
            yield opened
            opened.close()


@contextmanager
def terminating(process):
    with process:
        try:
            yield process
        finally:
            process.terminate()


def test_the_status_page_in_chromium(browser, serve, shop, monkeypatch):
    key, markup = "k" * 20, "useful = '<img src=x onerror=\"document.body.remove()\">' + customer"
    monkeypatch.setenv(KEY_VARIABLE, key)
    write_repository(shop, {"<b>page.py": markup})
    client = serve(shadow="full", shadow_share=1)
    browser.send("/url", url=client.url.replace("//", f"//me:{key}@"))
    browser.on("#code", "value", text=PREFIX + SUFFIX + "\ue012" * len(SUFFIX))  # That is the left arrow key.
    browser.on("#try button", "click")
    assert eventually(lambda: browser.texts("#outcome")[0]).startswith("Outcome: exhausted. Kept 2 of 3 judged")
    assert markup in browser.texts(".kept pre")
    assert ["greet" in text for text in browser.texts(".dropped pre")] == [True]
    assert browser.texts("#chunks img, #chunks b b") == []

    browser.on("#switch", "click")
    eventually(lambda: browser.texts("#filtering") == ["off"])
    assert not client.service.filtering
    assert browser.texts("#traffic td")[:3] == ["shop, python", "1", "100%"]
    assert browser.send("/se/log", type="browser") == []  # Nothing failed to load, or was blocked.


def vim_plugin(url):
    """The lines of a vimrc that load llama.vim, if LLAMA_VIM names a copy of it, or else the tests' small client."""
    if folder := os.environ.get("LLAMA_VIM"):
        return f"set runtimepath^={folder}\nlet g:llama_config = {{'endpoint_fim': '{url}', 'show_info': 0}}\n"
    return f"let g:infill_url = '{url}'\nsource {Path(__file__).with_name('infill_client.vim')}\n"


def test_vim_inserts_a_completion(serve, shop, upstream, tmp_path):
    vim, _ = program("vim"), program("curl")
    client, file, settings = serve(), shop / "shop/checkout.py", tmp_path / "vimrc"
    file.write_text(ABOVE + "    total" + SUFFIX)
    settings.write_text("set nocompatible nomore noswapfile viminfo=\n" + vim_plugin(f"{client.url}/infill"))
    (keyboard, terminal), screen = pty.openpty(), bytearray()

    def shows(text):
        while select.select([keyboard], [], [], 0)[0]:
            screen.extend(os.read(keyboard, 65536))
        return text in screen

    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with terminating(
        subprocess.Popen([vim, "-u", settings, file], env={**os.environ, "TERM": "xterm"}, **streams)
    ) as editor:
        eventually(lambda: shows(b"checkout") or shows(b"Press ENTER"))  # Before Vim 9.1, llama.vim warns.
        os.write(keyboard, b"\r3GA")
        eventually(lambda: shows(b"INSERT"))
        os.write(keyboard, b" = ")
        eventually(lambda: shows(b"useful_total(cart)"))
        os.write(keyboard, b"\t\x1b:wq\r")
        eventually(lambda: shows(b"") and editor.poll() is not None)
    os.close(keyboard)
    os.close(terminal)
    assert file.read_text() == PREFIX + "useful_total(cart)" + SUFFIX
    assert any("Path: shop/prices.py" in prompt for prompt in upstream.prompts)
    assert not any("Path: shop/checkout.py" in prompt for prompt in upstream.prompts)


def test_tabbys_agent_gets_a_completion_and_reports_on_it(serve, shop, upstream, tmp_path, monkeypatch):
    install = [program("npm"), "install", "--prefix", tmp_path, "--ignore-scripts", "--no-audit", "tabby-agent@1.5.0"]
    subprocess.run([*install, "--cache", tmp_path / "cache"], check=True, capture_output=True)
    monkeypatch.setenv(KEY_VARIABLE, key := "k" * 20)
    client = serve()
    client.headers["Authorization"] = f"Bearer {key}"
    settings = f'[server]\nendpoint = "{client.url}"\ntoken = "{key}"\n[anonymousUsageTracking]\ndisable = true\n'
    home = write_repository(tmp_path / "home", {".tabby-client/agent/config.toml": settings})
    command = [program("node"), tmp_path / "node_modules/tabby-agent/dist/cli.js"]
    streams = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with terminating(subprocess.Popen(command, env={"HOME": str(home)}, text=True, **streams)) as agent:

        def call(function, *arguments):
            print(json.dumps([1, {"func": function, "args": arguments}]), file=agent.stdin, flush=True)
            return next(reply for number, reply in map(json.loads, agent.stdout) if number == 1)

        call("initialize", {})
        eventually(lambda: call("getStatus") == "ready")
        file = {"filepath": str(shop / "shop/checkout.py"), "workspace": str(shop), "language": "python"}
        declaration = {"filepath": str(shop / "tax.py"), "text": "useful_tax = basket.total"}
        cursor = {"text": PREFIX + SUFFIX, "position": len(PREFIX), "declarations": [declaration], "manually": True}
        reply = call("provideCompletions", file | cursor)
        assert [choice["text"] for choice in reply["choices"]] == ["useful_total(cart)"]
        assert call("postEvent", {"type": "select", "completion_id": reply["id"], "choice_index": 0}) is True
        eventually(lambda: client.metric("replies_total", route="tabby_settings", status="200"))
    assert client.metric("feedback_total", verdict="accepted") == 1
    [prompt] = upstream.prompts
    assert ("Path: tax.py" in prompt, "Path: shop/prices.py" in prompt, "stale" in prompt) == (True, True, False)


def test_schemathesis_finds_no_server_error(start, shop, trained, upstream):
    schemathesis = Path(sys.executable).with_name("schemathesis")
    command = [schemathesis, "run", "--checks", "not_a_server_error", "--max-examples", "50", "--seed", "1"]
    client = start(shop, str(trained.bundle), upstream=upstream.url, judge="light")
    result = subprocess.run([*command, f"{client.url}/openapi.json"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert upstream.prompts
    statuses = {status: client.metric("replies_total", status=status) for status in ("200", "400", "500")}
    print(client.metric("replies_total"), statuses)
    assert statuses["500"] == 0
