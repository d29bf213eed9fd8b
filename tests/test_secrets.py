import ast
import random
import re
import subprocess
import sys
from collections import Counter
from itertools import pairwise

import pytest
from support.made_up_secrets import ALPHANUMERIC, FORMS, cases, characters, is_hidden, private_key, written

from codefilter.repository.egress import clear
from codefilter.secrets import values
from codefilter.secrets.masking import MASK, SOURCE_MASK, mask_secrets, mask_source, secret_spans, strip_url_credentials

# It is made here, so that this file holds no secret.
VALUE = characters(random.Random(0), ALPHANUMERIC, 20)
TEMPLATES = [template for templates in FORMS.values() for template in templates]
CODE = "import os\n\n\ndef main():\n    return os.name\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_the_value_is_masked_in_every_form(newline):
    for template in TEMPLATES:
        template = f"{CODE}# İ é 😀\n{template}\n{CODE}".replace("\n", newline)
        masked = template.translate(dict.fromkeys(map(ord, "§¶«»"), SOURCE_MASK))
        assert mask_source(written(template, VALUE)[0]) == masked


def test_a_passphrase_is_found_in_every_form():
    texts = [written(template, "velvet-harbor-maple-candle") for template in TEMPLATES]
    assert [text for text, parts in texts if not is_hidden(text, parts, secret_spans(text))] == []


def test_at_least_95_of_100_values_are_found_in_each_form():
    missed = Counter(form for form, _, text, parts in cases(200, 0) if not is_hidden(text, parts, secret_spans(text)))
    assert max(missed.values(), default=0) <= 10, missed


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_masking_keeps_lines_and_syntax_and_is_idempotent():
    for _, _, text, _ in cases(60, 1):
        masked = mask_source(text)
        assert mask_source(masked) == masked
        assert masked.count("\n") == text.count("\n")
        if is_python(text) and re.match(r"[^#]*[=(].*[\"']\W*$", text, re.DOTALL):
            assert is_python(masked)


def is_python(text):
    try:
        return bool(ast.parse(text))
    except SyntaxError:
        return False


def test_spans_are_ordered_and_within_lines_in_any_text():
    rng = random.Random(2)
    texts = [text for _, _, text, _ in cases(10, 2)]
    for _ in range(1000):
        pieces = [text[rng.randrange(8) : rng.randrange(80)] for text in rng.sample(texts, 4)]
        text = rng.choice(["", " ", "\n", "\r\n", "\r", "\\", '"']).join(pieces)
        spans = secret_spans(text)
        assert all(first < second for first, second in pairwise(bound for span in spans for bound in span))
        assert all(end <= len(text) and not {"\r", "\n"} & set(text[start:end]) for start, end in spans)


@pytest.mark.parametrize("typed", ['url = "https://', 'url = "redis://:', 'url = "postgres://me:'])
def test_a_credential_typed_before_its_host_is_masked(typed):
    assert clear([CODE + typed + VALUE, 'db.test/shop"\n'])[0] == CODE + typed + SOURCE_MASK


def test_a_window_inside_a_private_key_is_masked_and_a_certificate_is_not():
    rng = random.Random(3)
    body = "\n".join(characters(rng, ALPHANUMERIC + "+/", 64) for _ in range(6))
    assert set(mask_source(body[30:-30]).split("\n")) == {SOURCE_MASK}
    assert not secret_spans(f"-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n")
    header = "-----BEGIN RSA PRIVATE " + "KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0123\n\n"
    assert mask_source(f"{header}{body}\n{CODE * 3}") == header + f"{SOURCE_MASK}\n" * 6 + CODE * 3


@pytest.mark.parametrize(
    "source",
    [
        "token = next(stream)",
        "self.password = hashed_password",
        "password: SecretStr",
        "connect(\n    password=settings.db_password,\n    SECRET_KEY=secret_value,\n)",
        'password = os.environ["DB_PASSWORD"]',
        'password = request.form.get("password_confirmation")',
        'password = input("Password: ") + suffix("something")',
        'print("password: " + user_password + " is set")',
        'password = "your-password-here"',
        "password: ${DB_PASSWORD}",
        'headers = {"Authorization": f"Bearer {access_token}"}',
        'url = f"postgres://{user}:{password}@{host}/shop"',
        'url = "http://localhost:8080/users/@someone"',
        "git clone ssh://git@git.test/shop.git",
        'API_KEY_HEADER = "X-Service-Identity"',
        'ACCESS_TOKEN = "access_token"',
        'errors = {"password": "The password is too short."}',
        'fields = ["password", "email_address"]',
        'eos_token = "<|endoftext|>"',
        'key = "model.layers.0.weight"',
        "private final List<SecretKey> derivedValues;",
        f"checksum = '{VALUE}'",
        "key = 'AKIAIOSFODNN7EXAMPLE'",
        "path = hf_hub_download_with_retries(npm_config_registry)",
        "if text.startswith('-----BEGIN RSA PRIVATE " + "KEY-----'):\n    return load_pem_private_key(text)",
        'labels = {"password": "Contraseña", "pwd": "请输入您的密码", "passwd": "Mot de passe"}',
        'password = raw.decode("latin-1")',
        'schema = {"api_key": {\n    "display_name": "API key"}}',
        'class Secret:\n    """Holds what the vault returned"""',
        'signal.connect(button, handler, "on_button_pressed")',
        'options = {"auth": backend, "connection_timeout": 1}',
        'hosts = ["http://order-service-internal", "https://elasticsearch", "http://[::1]:8080"]',
        'scheme = "Bearer authentication"',
        'CACHE_KEY = "user-profile-data"',
        "SG.add_edges_from(edges)",
        "style = 'task-list-item-checkbox-with-2-columns-and-more'",
    ],
)
def test_ordinary_code_is_left_alone(source):
    assert mask_source(source) == source


@pytest.mark.parametrize(
    "unit", ["password=", 'password="', '"key" + ', "://a:", "ghp_", "auth=(a,'", "-u a:", 'keys=["a",']
)
def test_the_text_that_is_judged_grows_linearly(unit, monkeypatch):
    judged = []
    words_of = values.words_of
    monkeypatch.setattr(values, "words_of", lambda text: judged.append(len(text)) or words_of(text))

    def work(count):
        judged.clear()
        secret_spans(f'secret = "{VALUE}"\n{unit * count}')
        return sum(judged)

    assert 0 < work(1600) <= 5 * work(400)


@pytest.mark.parametrize(
    "template", ["git clone https://me:{}@example.com/a", "PASSWORD={}", "--api-key {}", "Authorization: Basic {}"]
)
def test_a_named_value_is_masked_in_a_log(template):
    masked = mask_secrets(template.format("hunter2"))
    assert MASK in masked
    assert "hunter2" not in masked


def test_a_log_is_masked_by_the_rules_for_source_too():
    assert mask_secrets(f"sent ghp_{VALUE} with DB_PASS='{VALUE}'") == f"sent {MASK} with DB_PASS='{MASK}'"
    key, pieces = private_key(random.Random(4))
    assert not any(piece in mask_secrets(key) for piece in pieces)


def test_urls_lose_their_credentials():
    assert strip_url_credentials("at 'https://me:p@ss@example.com/a?key=1' now") == "at 'https://example.com/a' now"


def test_importing_it_loads_neither_the_rules_nor_a_third_party_library():
    script = "import sys; old = set(sys.modules); import codefilter.secrets.masking; print(*set(sys.modules) - old)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"codefilter"}
    assert "codefilter.secrets.tokens" not in loaded
