"""The routes, as editors and the `openai` client use them."""

import shutil

import openai
import pytest
from serving.rig import ABOVE, PREFIX, SUFFIX, TOKEN, events, resealed
from support.model_server import model_server
from support.toy_code import write_repository

from codefilter import api
from codefilter.bundle.bundle import GENERATOR_TOKENIZER, Bundle
from codefilter.generators.identity import identify, read_tokenizer
from codefilter.params.schema import GeneratorParams, PromptParams
from codefilter.serving.shadow import KeepsAll

PROMPT = "# Path: shop/prices.py\n# def useful_total(cart, customer):\n#     return sum(cart.basket)\n" + PREFIX


def openai_client(client):
    return openai.OpenAI(base_url=f"{client.url}/v1", api_key="unused", max_retries=0)


def test_the_openai_client_gets_completions_from_the_kept_chunks(serve, upstream, trained):
    version = Bundle.open(trained.bundle).hash[:12]
    with openai_client(serve()) as client:
        [model] = client.models.list()
        body = {"model": model.id, "prompt": PREFIX, "suffix": SUFFIX, "temperature": 0.2}
        reply, stream = client.completions.create(**body), list(client.completions.create(**body, stream=True))
    assert upstream.prompts == [PROMPT, PROMPT]
    assert (reply.choices[0].text, reply.choices[0].finish_reason) == ("useful_total(cart)", "stop")
    assert reply.usage.total_tokens == reply.usage.prompt_tokens + reply.usage.completion_tokens > 0
    texts, finish_reasons = zip(
        *((event.choices[0].text, event.choices[0].finish_reason) for event in stream), strict=True
    )
    assert (texts[0], "".join(texts)) == ("useful", "useful_total(cart)")
    assert finish_reasons == (None, None, None, "stop")
    assert {document.model_version for document in (model, reply, *stream)} == {version}


def test_templated_prompts_are_rendered_once_and_their_snippets_judged(serve, upstream):
    client = serve()
    reply = client.complete(prompt=f"<fim_prefix>{PREFIX}<fim_suffix>{SUFFIX}<fim_middle>", suffix=None, stream=True)
    assert reply.text.endswith("data: [DONE]\n\n")
    assert upstream.prompts == [PROMPT]

    comments = "# Path: noise.py\n# idle = cart\n# Path: tax.py\n# useful_tax = 1\n# shop/checkout.py\n"
    client.complete(prompt=f"<PRE> {comments}{PREFIX} <SUF>{SUFFIX} <MID>", suffix=None)
    assert upstream.prompts[-1] == "# Path: tax.py\n# useful_tax = 1\n" + PROMPT


def test_a_name_that_fits_no_file_does_not_let_the_edited_one_in(serve, upstream):
    client = serve()
    client.use_judge(KeepsAll())
    client.complete(prompt=f"\n# elsewhere/till.py\n{PREFIX}")
    assert "greet" in upstream.prompts[0]
    assert "stale" not in upstream.prompts[0]


def test_infill_speaks_as_llama_cpp_does(serve, upstream):
    client = serve()
    filler = "".join(f"filler_{n} = {n}\n" for n in range(30))
    extra = [
        {"filename": "tax.py", "text": f"{filler}useful_tax = basket.total\n{filler}", "time": [1, 2]},
        {"filename": "shop/checkout.py", "text": "useful_but_stale = basket\n"},
    ]
    body = {"input_prefix": ABOVE, "prompt": "    total = ", "input_suffix": SUFFIX, "input_extra": extra, "top_k": 40}
    assert client.post("/infill", json={**body, "n_predict": 0}).json()["content"] == ""
    assert upstream.prompts == []

    upstream.answer = lambda _: ["1\n", "    y = 2\n", "def other():"]
    assert '"content":"1\\n    y = 2"' in client.post("/infill", json={**body, "n_indent": 4}).text
    assert client.post("/infill", json=body).json()["generation_settings"]["n_ctx"] > 0  # llama.vscode reads it.
    assert "useful_tax" in upstream.prompts[0]
    assert not any(text in upstream.prompts[0] for text in ("filler_10 ", "stale"))
    stream = events(client.post("/infill", json={**body, "n_indent": 4, "stream": True}))
    assert "".join(event["content"] for event in stream) == "1\n    y = 2"
    assert [event["stop"] for event in stream[-2:]] == [False, True]


def test_completions_fit_the_callers_text(serve, upstream):
    client = serve()

    def text(**body):
        return client.complete(**body).json()["choices"][0]["text"]

    upstream.answer = lambda _: ["b)", "\nc", "\nd"]
    assert text(prompt="f(a, ", suffix=")") == "b"
    assert text(stop="\nd") == "b)\nc"
    assert text(prompt=PREFIX.replace("\n", "\r\n")) == "b)\r\nc\r\nd"
    assert upstream.prompts[-1] == PROMPT
    assert client.post("/v1/completions", content=b'{"prompt": "a = \\ud83d"}').status_code == 200


def test_a_marker_a_mask_or_a_loop_ends_a_completion_streamed_or_not(serve, upstream):
    client = serve()
    for tokens in (["go()<|file", "_sep|>b.py"], ["go()<REDAC", "TED_SECRET>"], ["go()\n    total = "] * 11):
        upstream.answer = lambda _, tokens=tokens: tokens
        stream = events(client.post("/infill", json={"input_prefix": PREFIX, "stream": True}))
        assert "".join(event["content"] for event in stream) == client.complete().json()["choices"][0]["text"] == "go()"


def test_a_copy_of_a_mask_ends_a_completion_only_if_the_prompt_has_a_mask(serve, upstream):
    client, upstream.answer = serve(), lambda _: ['"RED', 'ACTED"']
    assert client.complete().json()["choices"][0]["text"] == '"REDACTED"'
    assert client.complete(prompt=f'token = "{TOKEN}"\nx = ').json()["choices"][0]["text"] == '"'


def test_context_judges_a_cursor_or_the_callers_own_candidates(serve, upstream):
    client = serve()
    reply = client.context()
    assert [(chunk["path"], chunk["polarity"], chunk["kept"]) for chunk in reply["chunks"]] == [
        ("shop/prices.py", "pos", True),
        ("shop/noise.py", "neu", False),
    ]
    assert reply["chunks"][0]["probabilities"] == {"pos": 1, "neg": 0, "neu": 0}
    assert (reply["outcome"], reply["repo"], reply["candidates"]) == ("exhausted", "shop", 2)

    chunks = [{"path": "b.py", "text": "idle = 1"}, {"text": "useful = basket"}]
    assert [(chunk["path"], chunk["kept"]) for chunk in client.context(chunks=chunks)["chunks"]] == [
        ("b.py", False),
        ("", True),
    ]
    assert set(client.paths(chunks=chunks, retrieve=True)) == {"b.py", "", "shop/prices.py", "shop/noise.py"}
    assert client.context(chunks=[])["outcome"] == "no_positive"
    assert client.context(path="Main.java")["reason"] == "language not labelled"
    assert upstream.prompts == []


def test_the_repository_is_named_or_recognised(serve, shop, tmp_path):
    bank = write_repository(tmp_path / "other", {"ledger.py": "useful_ledger = customer\n"})
    client = serve([shop, f"bank={bank}"])
    assert client.context()["repo"] == "shop"
    assert client.context(prefix="customer", suffix="", path="shop/noise.py")["repo"] == "shop"
    assert client.context(path=str(bank / "new.py"))["repo"] == "bank"
    assert client.paths(repo="bank") == ["ledger.py"]
    assert client.post("/repos/bank/v1/context", json={"prefix": PREFIX}).json()["repo"] == "bank"
    assert client.context(prefix="unlike = anything\n", suffix="")["reason"] == "no index"
    assert client.complete(repo="nowhere").status_code == 404


@pytest.mark.parametrize("back_end", ["here", "vllm", "self"])
def test_what_is_served_is_what_the_command_computes(start, trained, toy_repositories, copier, back_end):
    root, bundle = toy_repositories[0], str(trained.bundle)
    settings = ["filter.thresholds.more=0"]
    generator, lines = "self" if back_end == "self" else None, (root / "m0.py").read_text().split("\n")
    with model_server(copier) as vllm:
        client = start(root, bundle, generator, vllm.url if back_end == "vllm" else None, settings)
        for line in (5, 11):
            expected = api.complete(root, "m0.py", line, 8, bundle, generator, max_new_tokens=12, settings=settings)
            prefix = "\n".join([*lines[: line - 1], lines[line - 1][:7]])
            suffix = "\n" + "\n".join(lines[line:])
            selected = client.context(prefix=prefix, suffix=suffix)
            assert expected["chunks"]
            assert [(chunk["text"], chunk["kept"]) for chunk in selected["chunks"]] == [
                (chunk["text"], chunk["kept"]) for chunk in expected["chunks"]
            ]
            text = client.complete(prompt=prefix, suffix=suffix, max_tokens=12, stop="\n").json()["choices"][0]["text"]
            assert text
            assert text in (expected["completion"], expected["completion"] + lines[line - 1][7:])


def test_a_fim_filter_sends_the_suffix_between_real_markers(start, shop, trained, fim_model, tmp_path):
    generator = identify(GeneratorParams(model=str(fim_model)), "fim", "cpu", "format")
    prompt = PromptParams(mode="fim")
    folder = shutil.copytree(trained.bundle, tmp_path / "fim")
    read_tokenizer(fim_model).save(folder / GENERATOR_TOKENIZER)
    bundle = resealed(folder, folder, judge="light", generator=generator, prompt=prompt)
    with model_server(fim_model) as server:
        server.kind = "llamacpp"
        client = start(shop, str(bundle.folder), upstream=server.url)
        client.put("/v1/filter", json={"enabled": False})
        client.complete(prompt="<PRE> a = '<fim_middle>' <SUF>\nb <MID>", suffix=None, max_tokens=2).raise_for_status()
        ids = server.requests[-1]["prompt"]
    assert server.tokenizer.decode(ids) == "<fim_prefix>a = '<fim_middle>'<fim_suffix>\nb<fim_middle>"
    assert ids.count(server.tokenizer.convert_tokens_to_ids("<fim_middle>")) == 1


def test_chunks_keep_their_order_while_a_line_is_typed(serve, shop, upstream):
    write_repository(shop, {"a.py": "useful = alpha + basket\n", "b.py": "useful = omega + basket\n"})
    client = serve()
    assert client.paths(prefix=PREFIX + "alpha") != client.paths(prefix=PREFIX + "omega")
    client.complete(prompt=PREFIX + "alpha")
    client.complete(prompt=PREFIX + "omega")
    assert upstream.prompts[0].removesuffix("alpha") == upstream.prompts[1].removesuffix("omega")
