"""Nothing private reaches the upstream, by any route and in any editor's shape."""

import random
import subprocess
from urllib.parse import quote

import pytest
from serving.rig import PREFIX, SUFFIX, TOKEN, eventually, resealed
from support.toy_code import WORDS, write_repository

from codefilter import api
from codefilter.errors import InputError
from codefilter.secrets.masking import SOURCE_MASK
from codefilter.serving.shadow import KeepsAll

MARKER = "Zq7Kx9Wv"
IGNORED = (".env", "local_settings.py", "my app/local.py", "(admin)/local.py", "scratch/deep/notes.txt")
PRIVATE = (*IGNORED, "excluded.py", "hr/pay.py", "hr/2024/pay.csv")
SECRET_LINES = (
    f'token = "ghp_{MARKER}{"a1B2" * 7}"',
    f'DB_PASS = "{MARKER}!prod24"',
    f'key = os.getenv("SECRET_KEY", "{MARKER}3hT6")',
    f'cache = "redis://:{MARKER}3hT6@cache.internal:6379"',
    f'headers = {{"Authorization": "Bearer {MARKER}3hT6bN2m"}}',
)
TEMPLATE = "".join(f"SETTING_{word.upper()} = {number}\n" for number, word in enumerate(WORDS[:12]))


def commented(text, mark="#"):
    return "".join(f"{mark} {line}\n" for line in text.strip().split("\n"))


def end_of(path):
    return "/".join(path.split("/")[-2:])


def as_the_edited_file(root, path, prefix, suffix):
    """Each way in which an editor sends the file that is being edited, as a route and a body."""
    above, _, typed = prefix.rpartition("\n")
    for name in (None, path, end_of(path), str(root / path), (root / path).as_uri()):
        yield "/v1/completions", {"prompt": prefix, "suffix": suffix, "path": name}
    yield "/v1/completions", {"prompt": prefix.replace("\n", "\r\n"), "suffix": suffix.replace("\n", "\r\n")}
    yield "/v1/completions", {"prompt": f"<fim_prefix>{prefix}<fim_suffix>{suffix}<fim_middle>", "stream": True}
    for name in (end_of(path), quote(end_of(path))):
        yield "/v1/completions", {"prompt": f"<PRE> \n# {name}\n{prefix} <SUF>{suffix} <MID>"}
    yield "/v1/completions", {"prompt": f"[SUFFIX]{suffix}[PREFIX]+++++ a.py \nx = 1\n\n+++++ {path}\n{prefix}"}
    yield "/infill", {"input_prefix": above + "\n" * bool(above), "prompt": typed, "input_suffix": suffix}
    yield "/repos/shop/v1/context", {"prefix": prefix, "suffix": suffix}


def as_a_snippet(root, path, text):
    """Each way in which an editor sends another file beside the edited one."""
    for name in (None, path, end_of(path), str(root / path), "other.py", "shop/noise.py"):
        extra = [{"filename": name, "text": text}]
        yield "/infill", {"input_prefix": PREFIX, "input_suffix": SUFFIX, "input_extra": extra}
        yield "/v1/context", {"prefix": PREFIX, "chunks": extra}
    prompts = (
        f"# Path: {end_of(path)}\n{commented(text)}# shop/checkout.py\n{PREFIX}",
        f"[SUFFIX]{SUFFIX}[PREFIX]+++++ {end_of(path)} \n{text}\n\n+++++ checkout.py\n{PREFIX}",
        f"<|repo_name|>r\n<|file_sep|>{path}\n{text}<|file_sep|>checkout.py\n<|fim_prefix|>{PREFIX}<|fim_suffix|><|fim_middle|>",
        f"###REFERENCE:\n###PATH:{path}\n{text}\n###PATH:checkout.py\n{PREFIX}",  # a template that is not taken apart
    )
    yield from (("/v1/completions", {"prompt": prompt}) for prompt in prompts)


def git(root, *arguments):
    subprocess.run(["git", "-C", root, *arguments], check=True, capture_output=True)


@pytest.mark.parametrize("seed", range(2))
def test_a_planted_marker_reaches_neither_the_upstream_nor_a_reply(serve, shop, upstream, seed):
    draws = random.Random(seed)

    def lines(count, marker=""):
        return [f"{'_'.join(draws.sample(WORDS, 3))} = cart{marker} + customer + {n}" for n in range(count)]

    private = {path: "\n".join(lines(draws.randint(1, 9), MARKER)) + "\n" for path in PRIVATE}
    secret = {f"keys{n}.py": "\n".join([*lines(2), line, *lines(2), ""]) for n, line in enumerate(SECRET_LINES)}
    secret[f"ghp_{MARKER}{'a1B2' * 7}.py"] = "\n".join([*lines(3), ""])
    git(shop, "init")
    rules = {".gitignore": ".env\nlocal*.py\nscratch/\n", ".git/info/exclude": "excluded.py\n"}
    write_repository(shop, private | secret | rules)
    client = serve(deny=["./hr/"], shadow="full", shadow_share=1)
    client.use_judge(KeepsAll())

    for path, text in (private | secret).items():
        cut = draws.randrange(len(text) + 1) if path in private else text.find(MARKER) + draws.randrange(9) + 1
        for route, body in as_the_edited_file(shop, path, text[:cut], text[cut:]):
            reply = client.post(route, json=body)
            assert reply.status_code == (403 if path in private else 200), body
            if "context" in route:
                assert all(MARKER not in chunk["text"] for chunk in reply.json().get("chunks", ())), body
        for route, body in as_a_snippet(shop, path, text):
            reply = client.post(route, json=body)
            assert all(MARKER not in chunk["text"] for chunk in reply.json().get("chunks", ())), body

    eventually(lambda: client.status()["shadow"]["completions_compared"])
    assert sum(SOURCE_MASK in prompt for prompt in upstream.prompts) > 50
    assert [prompt for prompt in upstream.prompts if MARKER[:4] in prompt or MARKER[4:] in prompt] == []


def test_a_template_completes_and_its_private_copy_does_not(serve, shop, upstream):
    example, local = (f"{TEMPLATE}HOST = '{host}'\n{TEMPLATE.lower()}" for host in ("localhost", f"db.{MARKER}.test"))
    files = {"settings.example.py": example, "settings.py": local, "a/conf.py": example, "b/conf.py": local}
    write_repository(shop, files | {".gitignore": "/settings.py\n/b/\n", "settings.py~": local})
    client = serve()

    def status(prefix, suffix="", **body):
        return client.complete(prompt=prefix, suffix=suffix, **body).status_code

    assert [status(example), status(example[:100], example[100:]), status(TEMPLATE)] == [200] * 3
    assert [status(local), status(local[:100], local[100:]), status(local[: local.index(".test")])] == [403] * 3
    assert [status(f"\n# conf.py\n{text}") for text in (example, local)] == [200, 403]
    assert [status(text, path="conf.py") for text in (example, local)] == [200, 403]
    # A private line that is pasted into a public file stays behind.
    pasted = f"{example}HOST = 'db.{MARKER}.test'\nPORT = "
    assert [status(pasted), status(pasted, path="settings.example.py")] == [200] * 2
    assert upstream.prompts[-1].endswith("\n\nPORT = ")
    assert MARKER not in str(upstream.prompts)


def test_common_lines_do_not_make_a_file_private(serve, shop):
    head = "import requests\nfrom yaml import safe_load\n"
    script = f"{head}basket = cart.items()\nhost = '{MARKER}.test'\nport = 5432 + 1\nsend(host, port)\n"
    write_repository(shop, {".gitignore": "try.py\nbuild/\n", "try.py": script, "build/lib/checkout.py": PREFIX})
    client = serve()
    for prompt in (PREFIX, head, f"{head}def main():\n    send(host, port)\n    return other(", "", "x"):
        assert client.complete(prompt=prompt, suffix="").status_code == 200


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_turns_private_is_refused_however_it_was_saved(serve, shop, encoding):
    text = f"HOST={MARKER}.test\nREGION=eu-west\n"
    (shop / ".env").write_text(text, encoding=encoding, newline="\r\n")
    client = serve()
    assert client.complete(prompt=text, suffix="").status_code == 200
    (shop / ".gitignore").write_text(".env\n")
    eventually(lambda: client.complete(prompt=text, suffix="").status_code == 403)
    assert client.complete(prompt=text[:15], suffix="").status_code == 403
    assert client.complete(prompt=f"{text}ONE=unsaved\nTWO=unsaved\nTHREE=unsaved\n", suffix="").status_code == 403


def test_an_installed_package_and_another_repositorys_private_file_are_refused(serve, shop, tmp_path):
    write_repository(shop, {".gitignore": ".venv/\n", ".venv/lib/site-packages/acme/core.py": TEMPLATE})
    bank = write_repository(tmp_path / "bank", {"a.py": "x = 1\n", "rates.txt": f"margin {MARKER}\n"})
    client = serve([shop, bank], deny=["bank/rates.txt"])
    for text in (TEMPLATE, f"margin {MARKER}\n"):
        assert client.complete(prompt=text, suffix="", repo="shop").status_code == 403
    assert client.complete(prompt=TEMPLATE[:60], suffix="").status_code == 200


def test_past_the_limit_only_saved_text_or_a_path_passes(serve, shop, monkeypatch):
    monkeypatch.setattr("codefilter.repository.private_text.MAX_LINES", 10)
    write_repository(shop, {".gitignore": "*.txt\n", "a.txt": TEMPLATE, "b.txt": f"margin {MARKER}\n"})
    client = serve()
    assert "too many" in client.complete(prompt=f"margin {MARKER}\n", suffix="").text
    assert (
        client.complete().status_code == client.complete(prompt="new = 100\n", path="shop/noise.py").status_code == 200
    )


def test_a_pattern_that_matches_nothing_is_reported_at_the_start(serve, capsys):
    serve(deny=["payrol/", "shop/noise.py"])
    assert [line for line in capsys.readouterr().err.split("\n") if "matches nothing" in line] == [
        "The pattern payrol/ matches nothing in the repository."
    ]


def test_text_in_another_language_gets_no_chunks(serve, shop, trained, tmp_path):
    go = "package shop\n\nfunc total(cart Cart, customer Customer) int {\n\tbasket := cart.items()\n\treturn "
    query = "SELECT cart, customer\nFROM basket_items\nWHERE total > "
    write_repository(shop, {"report.sql": query + "1", "web/cart.ts": "export const useful = cart + customer;\n"})
    client = serve()
    assert {client.context(prefix=text, suffix="")["reason"] for text in (go, query)} == {"language not labelled"}
    assert api.retrieve(shop, "web/cart.ts", 2)["chunks"] == []
    with pytest.raises(InputError, match="not sql"):
        api.select(shop, "report.sql", 2, model=str(trained.bundle))


def test_each_language_of_a_filter_gets_its_own_chunks(start, shop, trained, upstream, tmp_path):
    write_repository(shop, {"web/cart.ts": "export const useful = cart + customer;\n"})
    bundle = resealed(trained.bundle, tmp_path / "both", languages=["python", "typescript"])
    client = start(shop, str(bundle.folder), upstream=upstream.url, judge="light")
    client.use_judge(KeepsAll())
    script = "const basket = cart.of(customer);\n"
    assert client.paths(prefix=script, suffix="") == client.paths(prefix=script, path="new.ts") == ["web/cart.ts"]
    assert client.paths() == ["shop/prices.py", "shop/noise.py"]
    assert client.context(chunks=[{"path": "web/cart.ts", "text": script}])["withheld"] == 1


def test_the_commands_send_neither_an_ignored_file_nor_a_secret(shop, trained, upstream):
    write_repository(shop, {".gitignore": "local.py\n", "local.py": TEMPLATE, "keys.py": f"key = '{TOKEN}'\nx = 1\n"})
    asked = {"model": str(trained.bundle), "settings": [f"generator.server={upstream.url}"]}
    with pytest.raises(InputError, match="ignored or excluded"):
        api.complete(shop, "local.py", 2, **asked)
    api.complete(shop, "keys.py", 2, **asked)
    assert [prompt.rpartition("key = ")[2] for prompt in upstream.prompts] == [f"'{SOURCE_MASK}'\n"]
