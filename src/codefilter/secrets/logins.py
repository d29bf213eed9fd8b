"""Credentials that are known by their place: in a URL, in a header, or after a user's name."""

import re
from collections.abc import Iterator

from codefilter.secrets.literals import QUOTE, line_before, literal_spans
from codefilter.secrets.values import Evidence, Span, is_secret

_CHAR = r"""[^\s"'`]"""
_ARGUMENT = r"""(?:\w?"[^"\n]{0,200}+"|\w?'[^'\n]{0,200}+'|[\w.]{1,60}+(?:[(\[][^()\[\]\n]{0,60}+[)\]])?),\s{0,80}+"""
_AFTER_USER = rf"""(?:["']?[ ]?(?:=>|[=:])[ ]?(?:new[ ])?[\w.]{{0,40}}+)?[(\[]\s{{0,80}}+{_ARGUMENT}"""
_LITERAL = rf"(?P<literal>(?={QUOTE}))"
# These read lower-case text, in one pass each, so rules that share a word share a pattern. Each opens with a letter
# that is rare in code, and looks behind for the rest of its word. The group that matches says how to judge the value.
_PLACES = [
    re.compile(pattern, re.VERBOSE)
    for pattern in (
        rf"""://(?: (?<!ssh...) (?P<user>[^\s:@"'`/]{{12,300}}+) (?::(?:x-oauth-basic|x)?)? @
          | [^\s/:"'`]{{0,100}}+ : (?!\d{{1,5}}[/?])
            (?: (?P<password>(?:(?!://){_CHAR}){{1,300}}) @
              | (?!\d{{1,5}}\b) (?P<unfinished>[^\s"'`@/]{{8,300}}+) (?=[\r\n]|\Z) )
          | (?:hooks\.slack\.com/[a-z]+/\w+/\w+|discord(?:app)?\.com/api/webhooks/\d+)/ (?P<webhook>[\w/-]{{12,}}) )""",
        rf"""b(?: earer (?: [ ]{{1,8}}+ (?P<bearer>[^\s"'`\\]{{8,}}+) | (?:[ ]["'][ ]?\+|["'],)[ ]? {_LITERAL} )
          | asic [ ] (?P<basic>[a-z\d+/]{{12,}}+=*) (?![^\s"'`\\,;)])
          | y(?<=identified[ ]by) [ ] (?P<sql>(?={QUOTE})) )""",
        rf"""uth(?<=auth) (?: (?:enticate|entication(?:token)?)? {_AFTER_USER} {_LITERAL}
          | orization ["'\]]{{0,2}}[ ]?[:=,][ ]?\w?["'`]? (?:bearer|basic|token|bot|api-?key|ssws|key)[ ]
            (?P<header>[^\s"'`\\]{{8,}}+) )""",
        rf"""g(?: in(?<=login) {_AFTER_USER} {_LITERAL} | =(?<=[?&;]sig=) (?P<signature>[^\s"'`&]{{12,}}+)
          | n(?<=jwt\.sign) {_AFTER_USER} (?P<signed>(?={QUOTE})) )""",
        rf"""c(?: red(?:entials?|s)(?:\.basic)? {_AFTER_USER}
          | onnect(?:(?<=getconnect)ion|(?<=[il]_connect)) \(\s{{0,80}}+ (?:{_ARGUMENT}){{2}} ) {_LITERAL}""",
        rf"""-(?: u(?:(?<=\s-u)|ser(?<=--user)) [ =]["']? [\w.@$-]{{1,60}}+ : (?!\d+\s|//)
          | p(?<=\s-p) (?P<short>(?<=sshpass[ ]-p)[ ]|(?=[^\s"'`]{{8}}|["'])) ["']? ) (?P<option>{_CHAR}++)""",
        r"""@(?P<go>)(?:tcp|unix)\(""",
    )
]
_EVIDENCE = {"user": Evidence.TOKEN, "bearer": Evidence.TOKEN, "basic": Evidence.WEAK}
_TAKES_P = re.compile("mysql|mariadb|sshpass")  # elsewhere, -p is a port or a path
_GO_PASSWORD = re.compile(rf"""(?:^|[\s"'`=])[\w.-]{{1,40}}:({_CHAR}+)\Z""")


def login_spans(source: str, lowered: str) -> Iterator[Span]:
    for pattern in _PLACES:
        position = 0
        while place := pattern.search(lowered, position):
            spans = _spans_at(source, place)
            yield from spans
            position = max(place.end(), spans[-1][1] if spans else 0)


def _spans_at(source: str, place: re.Match[str]) -> list[Span]:
    group = place.lastgroup or ""
    start, end = place.span(group)
    if start == end and group != "go":  # a literal starts here
        return literal_spans(source, start, Evidence.STRONG, "password")
    if group == "go":  # user:password@tcp(host)
        password = _GO_PASSWORD.search(source, max(place.start() - 120, 0), place.start())
        start, end = password.span(1) if password else (start, end)
    elif group == "option" and place["short"] is not None and not _TAKES_P.search(line_before(source, start)):
        return []
    evidence = _EVIDENCE.get(group, Evidence.STRONG)
    return [(start, end)] if is_secret(source[start:end], evidence, "password") else []
