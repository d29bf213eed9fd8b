"""Credentials that are known by their shape, wherever they stand. The prefixes are those that gitleaks lists."""

import re
from collections.abc import Iterator

from codefilter.secrets.values import JUDGED_CHARS, Span, randomness

# After a telling prefix, 12 characters are enough, so that a token is also found while it is being typed.
_PREFIXED = {
    "GitHub": "gh[pousr]_|github_pat_",
    "GitLab": "gl(?:pat|dt|rt|cbt|ptt|ft|ffct|imt|oas|soat|agent)-",
    "Slack": "xox[abeoprs]-|xapp-",
    "Stripe": "[sr]k_(?:live|test|prod)_|whsec_",
    "Google": r"AIza|GOCSPX-",
    "OpenAI, Anthropic and others": "sk-|gsk_|xai-|pplx-|r8_",
    "Hugging Face": "hf_|api_org_",
    "package registries": "pypi-Ag|npm_|rubygems_|CLOJARS_|dckr_pat_|AKCp",
    "clouds": "do[opr]_v1_|HRKU-|LTAI|fo1_|pscale_(?:tkn|pw|oauth)_|sbp_|sb_secret_|tskey-",
    "developers' services": "sntry[su]_|glsa_|glc_|lin_api_|ntn_|PMAK-|pnu_|pul-|rdme_|sgp_|ATATT|ops_eyJ",
    "shops and mail": "shp(?:at|ca|pa|ss)_|sq0(?:atp|csp)-|shippo_(?:live|test)_|EZAK|xkeysib-",
    "age": "AGE-SECRET-KEY-1",
}
_SHAPED = {
    "AWS": r"A[KS]IA[0-9A-Z]{12,16}\b|ABSK[A-Za-z0-9+/]{40,}=*",
    "JSON web token": r"eyJ(?:hbGci|0eXAi|raWQi|[\w-]{10,400}+\.ey)[\w-]*+(?:\.[\w-]+){0,4}",
    "Databricks, Mailgun": r"(?:dapi|key-)[0-9a-f]{32}\b",
    "Facebook, Square": r"EAA[A-Z][A-Za-z0-9]{56,}",
    "Azure": r"[\w~.]{3}\dQ~[\w~.-]{31,}",
    "Telegram": r"(?:bot)?\d{8,10}:AA[\w-]{12,}",
    "SendGrid": r"SG\.(?![a-z_]{12})[\w-]{12,}+(?:\.[\w-]*)?",
    "Vault, Doppler and others": r"(?:hv[sbr]\.|dp\.(?:[pcs]t|sa)\.|ya29\.|sha256~)(?=[a-z.]{0,12}[A-Z\d])[\w.-]{12,}",
    "RSA key without its header": r"MII[A-Za-z0-9+/]{2}[AQgw]IBA(?:AK[BC]|DANBgkq)[A-Za-z0-9+/]{20,}=*",
}
_TOKEN = re.compile(rf"(?:{'|'.join(_PREFIXED.values())})(?P<body>[\w-]{{12,}})|{'|'.join(_SHAPED.values())}", re.ASCII)
# Searching for _TOKEN is slow. Every token holds one of these within its first characters, and little else does.
_HINT_PATTERNS = (
    r"_[A-Za-z0-9-]{12} -[A-Za-z0-9_][\w-]{11} y(?:J|a29\.) v(?<=hv)[sbr]\. d(?:api|p\.) SG\. ~(?<=[Q6]~) "
    r"A(?:[KS]IA|Iza|KCp|BSK|TATT|(?<=LTA)I|(?<=[:E]A)A|(?<=EZA)K|(?<=IBA))"
)
_HINTS = [re.compile(hint) for hint in _HINT_PATTERNS.split()]
_WORD_START = re.compile(r"\b(?=\w)|(?<=\\[nrt])|(?<=%[0-9A-F]{2})", re.ASCII)
_MAX_PREFIX = 20

_KEY_MARKER = re.compile(r"(BEGIN|END) [A-Z\d ]{0,30}PRIVATE KEY(?: BLOCK)? ?-+")
_KEY_LINE = re.compile(r"(?<!\\)(?:[A-Za-z0-9+/=]|\\/){20,}+")
_KEY_PIECE = re.compile(rf"""{_KEY_LINE.pattern}|(?<!\\)[A-Za-z0-9+/=]{{3,}}+(?=["'`\\\r\n]|\ ?----|\Z)""")
_KEY_MIDDLE = re.compile(r"""[\w+/=]{0,76}+(?:[\s"'+,#]{1,80}+(?:[A-Za-z0-9+/]{60,76}+(?:\\n)?)){2,}+[^-]{0,160}""")
_MAX_KEY_GAP = 160  # This allows for quotes, indentation, or the headers of an encrypted key.


def token_spans(source: str) -> Iterator[Span]:
    done = 0
    for hint in sorted(match.start() for pattern in _HINTS for match in pattern.finditer(source)):
        for word in _WORD_START.finditer(source, max(hint - _MAX_PREFIX, done), hint + 1):
            if token := _TOKEN.match(source, word.start()):
                is_sample = re.search("(?i)example|xxxxxx|0{8}$", token[0][:JUDGED_CHARS])
                if not is_sample and (not token["body"] or _is_random(token["body"])):
                    yield token.span()
                done = token.end()
                break


def _is_random(body: str) -> bool:
    """Whether the text after a prefix is a token's, since `hf_hub_download` and `npm_config_registry` open alike."""
    body = body[:JUDGED_CHARS]
    if re.fullmatch(r"[a-z\d]{0,12}(?:[-_][a-z\d]{1,12})+|[A-Z\d]{0,12}(?:_[A-Z\d]{1,12})+", body):
        return bool(re.search(r"\d{8}", body))
    return randomness(body) >= 3 or bool(re.search(r"\d{6}|^(?=.*\d)[A-Za-z\d]{20,}$", body))


def private_key_spans(source: str) -> Iterator[Span]:
    """The lines of private keys. An editor's window may hold a key's start, its end, or neither."""
    if _KEY_MIDDLE.fullmatch(source):
        yield from (piece.span() for piece in _KEY_PIECE.finditer(source))
    if "PRIVATE KEY" not in source:
        return
    markers = list(_KEY_MARKER.finditer(source))
    for before, after in zip([None, *markers], [*markers, None], strict=True):
        start, end = before.end() if before else 0, after.start() if after else len(source)
        opened, closed = bool(before and before[1] == "BEGIN"), bool(after and after[1] == "END")
        if opened or closed:
            yield from _key_body(source, start, end, opened, closed)


def _key_body(source: str, start: int, end: int, opened: bool, closed: bool) -> Iterator[Span]:
    blocks: list[list[int]] = []
    for line in _KEY_LINE.finditer(source, start, end):
        if randomness(line[0][:JUDGED_CHARS]) < 4 and "AAAA" not in line[0] and not (blocks and len(line[0]) >= 60):
            continue
        if blocks and line.start() - blocks[-1][1] <= _MAX_KEY_GAP and "--" not in source[blocks[-1][1] : line.start()]:
            blocks[-1][1] = line.end()
        else:
            blocks.append(list(line.span()))
    if not blocks and end - start <= 80 and (start == 0 or end == len(source)):
        blocks = [[start, start]]  # The window holds only a few of the key's characters.
    for first, last in blocks:
        at_footer = closed and end - last <= _MAX_KEY_GAP
        if at_footer or (opened and first - start <= _MAX_KEY_GAP):
            # A key's last line is short, and so is a line that the window cuts.
            is_cut = len(source) - last <= 80 and end == len(source)
            first = 0 if start == 0 and first <= 80 else first
            for piece in _KEY_PIECE.finditer(source, first, end if at_footer or is_cut else last):
                yield piece.span()
