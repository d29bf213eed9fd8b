import subprocess
import sys

import pytest

from codefilter.redaction import MASK, find_secret, mask_secrets, strip_url_credentials

# Each is put together here, so that this file holds no secret.
RANDOM = "a1B2c3D4e5F6g7H8i9J0" * 3
KEY_HEADER = "-----BEGIN RSA PRIVATE " + "KEY-----\n"
TOKENS = [
    KEY_HEADER + RANDOM,
    KEY_HEADER + "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0123\n\n" + RANDOM,
    "AKIA" + RANDOM[:16].upper(),
    "hooks.slack.com/services/T12345678/B12345678/" + RANDOM,
    f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
    *(start + RANDOM for start in ("ghp_", "github_pat_", "glpat-", "xoxb-", "AIza", "hf_", "sk_live_", "sk-", "npm_")),
]


@pytest.mark.parametrize("token", TOKENS, ids=lambda token: token[:6])
def test_a_token_is_found_and_masked(token):
    assert find_secret(f'value = """{token}"""')
    assert find_secret(token)
    assert RANDOM[:16].lower() not in mask_secrets(f"sent {token}, then failed").lower()


@pytest.mark.parametrize(
    "template", ['DB_PASSWORD = "{}"', "config['apiKey'] = '{}'", 'secret: str = "{}"', "'postgres://me:{}@db/app'"]
)
def test_a_generated_value_under_a_telling_name_is_a_secret(template):
    assert find_secret(template.format(RANDOM[:20]))
    assert not find_secret(template.format("your-password-here"))


@pytest.mark.parametrize(
    "source",
    [
        "token = next(stream)",
        f"checksum = '{RANDOM}'",
        "key = 'AKIAIOSFODNN7EXAMPLE'",
        f"if text.startswith({KEY_HEADER!r}):",
        "style = 'task-list-item-checkbox-with-2-columns-and-more'",
    ],
)
def test_ordinary_code_holds_no_secret(source):
    assert find_secret(source) is None


@pytest.mark.parametrize(
    "template", ["git clone https://me:{}@example.com/a", "PASSWORD={}", "--api-key {}", "Authorization: Basic {}"]
)
def test_a_named_value_is_masked_in_a_log(template):
    masked = mask_secrets(template.format("hunter2"))
    assert MASK in masked
    assert "hunter2" not in masked


def test_urls_lose_their_credentials():
    assert strip_url_credentials("at 'https://me:p@ss@example.com/a?key=1' now") == "at 'https://example.com/a' now"


def test_importing_it_loads_no_third_party_library():
    script = "import sys; old = set(sys.modules); import codefilter.redaction; print(*set(sys.modules) - old)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"codefilter"}
