"""Credentials that are known by their place: in a URL, a header, a command's option or a call's arguments."""

import re
from collections.abc import Iterator

from codefilter.secrets.literals import QUOTE, item_spans, line_before
from codefilter.secrets.values import Evidence, Span, is_secret

# Functions that take a secret, by the end of their name, and the secret's position among their arguments.
_FIRST = "fernet hmac.new aes.new hmac256 hmac512 keyspec safeserializer bearerauth bearer_auth"
_SECOND = (
    "auth authenticate authentication authenticationtoken login credential credentials creds credentials.basic "
    "oracle.connect createhmac jwt.encode jwt.decode jwt.sign jwt.verify"
)
_THIRD = "sql.connect db.connect sql_connect sqli_connect getconnection mysqli pdo ftp ftp_tls sequelize plainauth"
_POSITIONS = {name: position for position, names in enumerate([_FIRST, _SECOND, _THIRD]) for name in names.split()}
_CALL_ENDINGS = "|".join(sorted({re.escape(name[-3:]) for name in _POSITIONS}))
_FUNCTION = re.compile(rf"({'|'.join(map(re.escape, _POSITIONS))})\(\Z")
_CHAR = r"""[^\s"'`]"""
_TO_PAIR = r"""["']?(?::[ ]\w+\[[\w, ]{1,20}\])?[ ]?(?:(?:=>|[=:])[ ]?[(\[]|=(?=[ ]))[ ]?(?P<pair>)"""
# These read lower-case text, in one pass each, so rules that share a word share a pattern. Each opens with a character
# that is rare in code, and looks behind for the rest of its word. The group that matches says how to judge the value.
_PLACES = [
    re.compile(pattern, re.VERBOSE)
    for pattern in (
        rf"""://(?: (?<!ssh...) (?P<user>[^\s:"'`/?]{{12,300}}) (?::(?:x-oauth-basic|x)?)? @
          | (?P<base64_user>[a-z\d+/=]{{12,300}}+) @
          | (?<=https://) (?!<) (?P<unfinished_user>[^\s"'`@/.:]{{12,300}}+) (?!{_CHAR})
          | (?![(.]) [^\s/:"'`\[]{{0,100}}+ : (?!\d{{1,5}}[/?])
            (?: (?P<password>(?:(?!://){_CHAR}){{1,300}}) @
              | (?!\d{{1,5}}\b) (?P<unfinished_password>[^\s"'`@/]{{8,300}}+) (?![^\r\n"'`]) )
          | (?:hooks\.slack\.com/[a-z]+/\w+/\w+|discord(?:app)?\.com/api/webhooks/\d+)/ (?P<webhook>[\w/-]{{12,}}) )""",
        rf"""b(?: earer (?: [ ]{{1,8}}+ (?: (?P<bearer>[^\s"'`\\]{{12,}}+) (?![ ]) | (?P<in_prose>[^\s"'`\\]{{8,}}+) )
            | (?:[ ]["'][ ]?\+|["'],|[ ]?=)[ ]? (?P<literal>(?={QUOTE})) )
          | asic [ ] (?P<basic>[a-z\d+/]{{12,}}+=*) (?![^\s"'`\\,;)])
          | y(?<=identified[ ]by) [ ]["'] (?P<sql>{_CHAR}++)
          | c:oracle:\w{{1,8}}:\w{{1,40}}/ (?P<oracle>{_CHAR}{{1,99}})@ )""",
        rf"""uth(?<=auth) (?: {_TO_PAIR}
          | orization ["'\]]{{0,2}}[ ]?[:=,][ ]?\w?["'`]? (?:bearer|basic|token|bot|api-?key|ssws|key)[ ]
            (?P<header>[^\s"'`\\]{{8,}}+) )""",
        rf"cred(?:entials?|s) {_TO_PAIR}",
        rf"""k(?: ie(?<=cookie)s? ["'\]]{{0,2}}[ ]?[:=,(] [^\n]{{0,300}}? (?:sess\w{{0,10}}|sid|auth|jwt)
            (?:=|["'][:,][ ]?["']) (?P<cookie>[^\s"'`;(\[]{{12,}}+) (?![(\[])
          | en(?<=["'`]token)[ ] (?P<token_scheme>{_CHAR}{{12,}}+) (?![ ]) )""",
        rf"\((?<=(?:{_CALL_ENDINGS})\() (?P<call>)",
        r"""=(?<=[yghdn]=) (?:(?<=[?&](?:key|sig)=)|(?<=[?&]auth=)|(?<=[?&](?:token|appid)=))
            (?P<query>[^\s"'`&]{12,}+)""",
        rf"""-(?: u(?:(?<=\s-u)|ser(?<=--user)) [ =]["']? [\w.@$-]{{1,60}}+ : (?!\d+\s|//)
          | (?<=\s-) (?P<short>[pa][ ]|p(?={_CHAR}{{8}}|["'])) ["']? ) (?P<option>{_CHAR}++)""",
        r"""@(?P<go>)(?:tcp|unix)\(""",
    )
]
_EVIDENCE = dict.fromkeys(["basic", "base64_user", "token_scheme"], Evidence.WEAK)
_EVIDENCE |= dict.fromkeys(["unfinished_user", "in_prose", "cookie"], Evidence.TOKEN)
# For other commands, these options give a port or a path.
_PASSWORD_OPTIONS = {"p": "mysql|mariadb|sshpass", "p ": "sshpass|mongo| login ", "a ": "redis-cli"}
_GO_PASSWORD = re.compile(rf"""(?:^|[\s"'`=])[\w.-]{{1,40}}:({_CHAR}+)\Z""")


def login_spans(source: str, lowered: str, start: int = 0) -> Iterator[Span]:
    for pattern in _PLACES:
        position = start
        while place := pattern.search(lowered, position):
            spans = _spans_at(source, place)
            yield from spans
            position = max(place.end(), spans[-1][1] if spans else 0)


def _spans_at(source: str, place: re.Match[str]) -> list[Span]:
    group = place.lastgroup or ""
    start, end = place.span(group)
    if group in ("literal", "pair"):
        return item_spans(source, start, Evidence.STRONG, 1 if group == "pair" else 0)
    if group == "call":
        function = _FUNCTION.search(place.string, max(start - 24, 0), start)
        return item_spans(source, start, Evidence.STRONG, _POSITIONS[function[1]]) if function else []
    # Go's database addresses have the form `user:password@tcp(host)`.
    if group == "go" and (password := _GO_PASSWORD.search(source, max(place.start() - 120, 0), place.start())):
        start, end = password.span(1)
    option = place.groupdict().get("short")
    if option and not re.search(_PASSWORD_OPTIONS[option], line_before(source, start)):
        return []
    return [(start, end)] if is_secret(source[start:end], _EVIDENCE.get(group, Evidence.STRONG), "password") else []
