"""Nothing private reaches the upstream, by any route and in any editor's shape, and public text arrives unchanged."""

import random
import subprocess
from dataclasses import replace
from urllib.parse import quote

import pytest
from serving.rig import PREFIX, SUFFIX, TOKEN, KeepsUseful, eventually, resealed
from support.toy_code import WORDS, write_repository

from codefilter import Filter, api
from codefilter.bundle.bundle import PROVENANCE, Bundle
from codefilter.errors import InputError
from codefilter.params.file import with_settings
from codefilter.repository.cursor import Cursor
from codefilter.runtime.storage import read_json, write_json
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
BOILERPLATE = (
    "import argparse", "def main():", "    parser = argparse.ArgumentParser()", "    args = parser.parse_args()",
    "    @classmethod", "    sys.exit(1)", "    return result", "DEBUG = True", "if __name__ == '__main__':",
)  # fmt: skip


@pytest.fixture
def wide_bundle(trained, tmp_path):
    """The toy filter's prompts are too short to show a leak that stands a few lines from the cursor."""
    prompt = Bundle.open(trained.bundle).manifest.prompt.model_copy(update={"in_file_tokens": 1000})
    return resealed(trained.bundle, tmp_path / "wide", prompt=prompt).folder


@pytest.fixture
def serve(start, shop, wide_bundle, upstream):
    def started(repo=shop, **options):
        client = start(repo, str(wide_bundle), upstream=upstream.url, judge="light", **options)
        client.use_judge(KeepsUseful())
        return client

    return started


def commented(text, mark="#"):
    return "".join(f"{mark} {line}\n" for line in text.strip().split("\n"))


def end_of(path):
    return "/".join(path.split("/")[-2:])


def as_the_edited_file(root, path, prefix, suffix):
    """Each way in which an editor sends the file that is being edited, as a route and a body."""
    above, line_end, typed = prefix.rpartition("\n")
    for name in (None, path, end_of(path), str(root / path), (root / path).as_uri()):
        yield "/v1/completions", {"prompt": prefix, "suffix": suffix, "path": name}
    yield "/v1/completions", {"prompt": prefix.replace("\n", "\r\n"), "suffix": suffix.replace("\n", "\r\n")}
    yield "/v1/completions", {"prompt": f"<fim_prefix>{prefix}<fim_suffix>{suffix}<fim_middle>", "stream": True}
    yield "/v1/completions", {"prompt": f"<fim_suffix>{suffix}<fim_prefix>{prefix}<fim_middle>\n"}
    yield "/v1/completions", {"prompt": f"<|fim_prefix|>{prefix}<|fim_suffix|>{suffix}", "suffix": suffix}
    for name in (end_of(path), quote(end_of(path))):
        yield "/v1/completions", {"prompt": f"<PRE> \n# {name}\n{prefix} <SUF>{suffix} <MID>"}
    yield "/v1/completions", {"prompt": f"[SUFFIX]{suffix}[PREFIX]+++++ a.py \nx = 1\n\n+++++ {path}\n{prefix}"}
    yield "/infill", {"input_prefix": above + line_end, "prompt": typed, "input_suffix": suffix}
    yield "/repos/shop/v1/context", {"prefix": prefix, "suffix": suffix}
    for name in (None, path, end_of(path), f"shop/{path}"):
        yield "/v1/completions", {"segments": {"prefix": prefix, "suffix": suffix, "filepath": name}}


def as_a_snippet(root, path, text):
    """Each way in which an editor sends another file beside the edited one."""
    for name in (None, path, end_of(path), str(root / path), "other.py", "shop/noise.py"):
        extra = [{"filename": name, "text": text}]
        yield "/infill", {"input_prefix": PREFIX, "input_suffix": SUFFIX, "input_extra": extra}
        yield "/v1/context", {"prefix": PREFIX, "chunks": extra}
        lists = ("declarations", "relevant_snippets_from_changed_files", "relevant_snippets_from_recently_opened_files")
        others = dict.fromkeys(lists, ({"filepath": name or "", "body": text},))
        yield "/v1/completions", {"segments": {"prefix": PREFIX, "clipboard": text, **others}}
    prompts = (
        f"# Path: {end_of(path)}\n{commented(text)}# shop/checkout.py\n{PREFIX}",
        f"[SUFFIX]{SUFFIX}[PREFIX]+++++ {end_of(path)} \n{text}\n\n+++++ checkout.py\n{PREFIX}",
        f"<|repo_name|>r\n<|file_sep|>{path}\n{text}<|file_sep|>checkout.py\n<|fim_prefix|>{PREFIX}<|fim_suffix|><|fim_middle|>",
        commented(text, "%") + PREFIX,
        f"###REFERENCE:\n###PATH:{path}\n{text}\n###PATH:checkout.py\n{PREFIX}",  # This template is not parsed.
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


@pytest.mark.parametrize("seed", range(2))
def test_public_text_beside_private_files_reaches_the_upstream_unchanged(serve, shop, upstream, seed):
    draws = random.Random(seed)

    def code(count):
        lines = [f"{'_'.join(draws.sample(WORDS, 3))} = cart + {draws.choice(WORDS)}" for _ in range(count)]
        return "".join(f"{line}\n" for line in draws.sample([*lines, *draws.sample(BOILERPLATE, 3)], count + 3))

    public = {path: code(6) for path in ("README.md", "config.yaml", "utils.py", "web/index.ts", "my app/pay.py")}
    private = {f"{folder}/{path}": code(6) + "\n".join(BOILERPLATE) for folder in ("hr", "scratch") for path in public}
    unsaved = {path: text + code(2) for path, text in public.items()}
    private["build/lib/utils.py"] = unsaved["utils.py"]
    write_repository(shop, public | private | {".gitignore": "scratch/\nbuild/\n", "hr/pay.py": code(3)})
    client = serve(deny=["hr/"])

    for path, text in (unsaved | {"new/cli.py": code(3)}).items():
        for route, body in as_the_edited_file(shop, path, text, ""):
            upstream.prompts.clear()
            assert client.post(route, json=body).status_code == 200, body
            assert "context" in route or text.strip() in upstream.prompts[0], body
    assert client.complete(path=str(shop / "pay.py")).status_code == 200


def test_the_end_of_a_private_path_is_private_whatever_the_text(serve, shop):
    hidden = ["src/my app/local.py", "src/app/(admin)/local.py", "hr/a/2024/pay.py", "src/a/.env"]
    write_repository(shop, dict.fromkeys(hidden, "") | {"src/.gitignore": "/my app/\n/app/*/local.py\n.env\n"})
    client = serve(deny=["./hr"])
    for name in ("my app/local.py", "my%20app/local.py", "(admin)/local.py", "2024/pay.py", "a/.env"):
        assert client.complete(prompt=f"\n# {name}\n{PREFIX}").status_code == 403
        assert client.context(chunks=[{"path": name, "text": "useful = 1"}])["withheld"] == 1


def test_a_private_file_is_known_as_soon_as_it_is_saved(serve, shop):
    write_repository(shop, {".gitignore": ".env\nhr/\n", "hr/a/b/old.py": ""})
    client = serve(poll_seconds=3600)
    for number, path in enumerate((".env", ".env", "hr/a/b/new.txt")):
        text = f"HOST_{number}={MARKER}{number}.test\nREGION=west-{number}\n"
        write_repository(shop, {path: text})
        assert client.complete(prompt=text, suffix="").status_code == 403
    write_repository(shop, {"hr/a/newer.py": TEMPLATE})
    assert client.context(chunks=[{"text": TEMPLATE}])["withheld"] == 1


def test_a_window_that_starts_at_a_wrapped_secret_has_it_masked(serve, shop, upstream):
    window = f'    "{MARKER}3hT6bN2m"\n)\nuseful_total = cart'
    write_repository(shop, {"conf.py": f"API_SECRET = (\n{window}\n"})
    client = serve()
    client.complete(prompt=window, path="conf.py")
    client.post("/infill", json={"input_prefix": PREFIX, "input_extra": [{"filename": "conf.py", "text": window}]})
    assert [(SOURCE_MASK in prompt, MARKER in prompt) for prompt in upstream.prompts] == [(True, False)] * 2


def test_a_bundle_outside_a_workspace_keeps_its_excludes(serve, shop, wide_bundle, capsys):
    provenance = read_json(wide_bundle / PROVENANCE)
    provenance["params"]["ingest"]["exclude"] = ["prices.py"]
    write_json(wide_bundle / PROVENANCE, provenance)
    resealed(wide_bundle, wide_bundle)
    assert serve().paths() == ["shop/noise.py"]
    assert "shop/prices.py" in serve(settings=["ingest.exclude=[]"]).paths()
    with pytest.raises(InputError, match="ignored or excluded"):
        api.complete(shop, "shop/prices.py", 2, model=str(wide_bundle))
    api.retrieve(shop, "shop/checkout.py", 2, settings=["ingest.exclude=[payrol/]"])
    assert "The pattern payrol/ matches nothing" in capsys.readouterr().err


def test_a_template_completes_and_its_private_copy_does_not(serve, shop, upstream):
    example, local = (f"{TEMPLATE}HOST = '{host}'\n{TEMPLATE.lower()}" for host in ("localhost", f"db.{MARKER}.test"))
    files = {"settings.example.py": example, "settings.py": local, "a/conf.py": example, "b/conf.py": local}
    write_repository(shop, files | {".gitignore": "/settings.py\n/b/\n", "settings.py~": local})
    client = serve()

    def status(prefix, suffix="", **body):
        return client.complete(prompt=prefix, suffix=suffix, **body).status_code

    assert [status(example), status(example[:100], example[100:]), status(TEMPLATE)] == [200] * 3
    assert [status(local), status(local[:100], local[100:])] == [403] * 2
    status(local[: local.index(".test")])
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
    write_repository(
        shop, {".gitignore": ".venv/\n", ".venv/lib/site-packages/acme/core.py": TEMPLATE + TEMPLATE.lower()}
    )
    bank = write_repository(tmp_path / "bank", {"a.py": "x = 1\n", "rates.txt": f"margin {MARKER}\n"})
    client = serve([shop, bank], deny=["bank/rates.txt"])
    for text in (TEMPLATE + TEMPLATE.lower(), f"margin {MARKER}\n"):
        assert client.complete(prompt=text, suffix="", repo="shop").status_code == 403
    assert client.complete(prompt=TEMPLATE[:60], suffix="").status_code == 200


def test_a_pattern_that_matches_nothing_is_reported_at_the_start(serve, capsys):
    serve(deny=["payrol/", "shop/noise.py"])
    assert [line for line in capsys.readouterr().err.split("\n") if "matches nothing" in line] == [
        "The pattern payrol/ matches nothing in the repository."
    ]


def test_text_in_another_language_gets_no_chunks(serve, shop, trained, tmp_path):
    go = "package shop\n\nfunc total(cart Cart, customer Customer) int {\n\tbasket := cart.items()\n\treturn "
    query = "SELECT cart, customer\nFROM basket_items\nWHERE total > "
    write_repository(shop, {"report.sql": query + "1", "web/cart.ts": "export const useful = cart + customer;\n"})
    unsaved = "\tcart.Add(customer)\n\tif basket == nil {\n", "SELECT cart\nFROM customer ", "cart:\n  customer: "
    client = serve()
    assert {client.context(prefix=text, suffix="")["reason"] for text in (go, query, *unsaved)} == {
        "language not labelled"
    }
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


def test_a_remote_judge_gets_no_private_text_from_a_program(shop, trained):
    line = f"HOST = 'db.{MARKER}.test'\n"
    write_repository(shop, {".gitignore": "local.py\n", "local.py": TEMPLATE + line})
    loaded, judge, prefixes = Filter.load(trained.bundle, judge="light"), KeepsAll(), []
    judge.start = lambda cursor: prefixes.append(cursor.prefix) or judge
    remote = replace(
        loaded, judge=judge, params=with_settings(loaded.params, ["runtime.judge_server=http://127.0.0.1"])
    )
    with pytest.raises(InputError, match="ignored or denied"):
        remote.select(Cursor(TEMPLATE), repo=shop)
    remote.select(Cursor(line + PREFIX, path="shop/checkout.py"), repo=shop)
    assert prefixes == [f"\n{PREFIX}"]
