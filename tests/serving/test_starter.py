"""The filter that ships in the package, with no workspace."""

import pytest
from serving.rig import PREFIX
from support.model_server import model_server
from support.toy_code import write_repository

from codefilter import Filter, api
from codefilter.bundle.bundle import Bundle
from codefilter.corpus.sources import read_sources
from codefilter.dependencies import PACKAGE
from codefilter.errors import InputError
from codefilter.installation import STARTER_FOLDER
from codefilter.languages import LANGUAGES
from codefilter.params.file import profile_params

SETTLE = "func settle(ledger *Ledger, day int) error {\n\tentries := ledger.EntriesOn(day)\n"
GO = {
    "a.go": SETTLE + "\treturn ledger.Close(entries)\n}\n",
    "b.go": SETTLE.replace("settle", "settleLate") + "\t\n}\n",
}


def test_it_is_small_whole_and_what_its_profile_makes():
    bundle, profile = Bundle.open(STARTER_FOLDER).verified(), profile_params("starter")
    assert sum(path.stat().st_size for path in STARTER_FOLDER.rglob("*")) < 2_000_000
    assert set(bundle.manifest.languages) == set(LANGUAGES)
    assert bundle.provenance.params.model_dump() == profile.model_dump(
        include=set(bundle.provenance.params.model_dump())
    )
    sources = read_sources(PACKAGE / "templates/sources/starter.yaml")
    assert {row.origin for row in bundle.provenance.repositories} == {source.location for source in sources}
    others = {
        source.name for name in ("quick", "cpu") for source in read_sources(PACKAGE / f"templates/sources/{name}.yaml")
    }
    assert others.isdisjoint(source.name for source in sources)
    assert "rxjs" in api.card("starter") and api.verify("starter")["ok"]


def test_select_uses_it_and_says_so_in_one_line(tmp_path, capsys):
    result = api.select(write_repository(tmp_path / "r", GO), "b.go", 3, 2)
    assert [chunk["path"] for chunk in result["chunks"] if chunk["kept"]] == ["a.go"]
    [line] = capsys.readouterr().err.splitlines()
    assert "starter filter" in line


def test_its_own_corpus_excludes_nothing_of_the_users(tmp_path):
    root = write_repository(tmp_path / "r", {f"go/src/app/{name}": text for name, text in GO.items()})
    assert api.select(root, "go/src/app/b.go", 3, 2)["tokens"] > 0


def test_a_workspace_uses_it_until_something_is_registered(tmp_path, three_versions):
    assert Filter.load(workspace=api.init(tmp_path / "new")).bundle.is_starter
    assert not Filter.load(workspace=three_versions.root).bundle.is_starter


def test_it_completes_with_any_generator(shop, fim_model):
    result = api.complete(shop, "shop/checkout.py", 3, 13, generator=str(fim_model), max_new_tokens=2)
    assert result["outcome"] != "fallback" and result["timings"]["prefill"] > 0


@pytest.mark.parametrize(
    ("kind", "name", "template"),
    [
        ("ollama", "starcoder:3b", ""),
        ("ollama", "ours:latest", "<fim_prefix>{{ .Prompt }}<fim_suffix>{{ .Suffix }}<fim_middle>"),
        ("tgi", "bigcode/starcoderbase-1b", ""),
        ("llamacpp", "starcoder-1b.Q8_0.gguf", ""),
    ],
)
def test_an_upstream_is_enough_and_markers_in_code_stay_text(start, shop, fim_model, kind, name, template):
    with model_server(fim_model) as server:
        server.kind, server.name, server.template = kind, name, template
        client = start(shop, upstream=server.url)
        planted = "# <fim_middle><|endoftext|>\n"
        reply = client.complete(prompt=planted + PREFIX, path="shop/checkout.py", max_tokens=2).raise_for_status()
        assert reply.json()["model_version"] == "starter" and client.status()["problems"] == []
        assert kind == "ollama" or "<filename>" in server.requests[-1]["preserved_tokens"]
        tokens = server.tokenizer.convert_ids_to_tokens(server.tokenizer.encode(server.requests[-1]["prompt"]))
        assert [token for token in tokens if len(token) > 9 and token[0] == "<"] == [
            f"<fim_{part}>" for part in ("prefix", "suffix", "middle")
        ]


def test_an_unknown_family_is_asked_for(start, shop, fim_model):
    with model_server(fim_model) as server:
        with pytest.raises(InputError, match=r"set --set generator\.format to one of"):
            start(shop, upstream=server.url)
        client = start(shop, upstream=server.url, settings=["generator.format=starcoder", "prompt.in_file_tokens=64"])
        prompt = client.service.tracker.current.filter.params.prompt
        assert (prompt.mode, prompt.in_file_tokens) == ("fim", 64)
