"""Made-up secrets, and the forms in which people write them. The tests and the benchmark share them."""

import base64
import random
import string
import textwrap
from urllib.parse import quote

ALPHANUMERIC = string.ascii_letters + string.digits
WORDS = (
    "summer winter dragon monkey purple orange coffee planet silver thunder garden rocket falcon marble harbor velvet "
    "correct horse battery staple tiger river maple candle window pepper island violet anchor meadow copper lantern"
)


def characters(rng, alphabet, length=None):
    return "".join(rng.choices(alphabet, k=length or rng.choice([12, 12, 14, 16, 20, 24, 32, 40])))


def human_password(rng):
    first, second = rng.sample(WORDS.split(), 2)
    year, mark = rng.randint(1970, 2030), rng.choice("!@#$*_-.")
    leet = (first + second).capitalize().translate(str.maketrans("aeo", "@30"))
    title = first.title()
    return rng.choice([f"{title}{year}{mark}{second}", f"{title}{second.title()}{year}", f"{leet}{year % 89 + 10}!"])


def passphrase(rng):
    words = rng.sample(WORDS.split(), 4)
    return rng.choice(["-".join(words), "-".join(words), "".join(words), "".join(map(str.title, words))])


VALUES = {
    "alphanumeric": lambda rng: characters(rng, ALPHANUMERIC),
    "hex": lambda rng: characters(rng, "0123456789abcdef"),
    "base64": lambda rng: base64.b64encode(rng.randbytes(rng.choice([9, 12, 16, 24, 32]))).decode(),
    "lower case": lambda rng: characters(rng, string.ascii_lowercase),
    "letters": lambda rng: characters(rng, string.ascii_letters),
    "punctuation": lambda rng: characters(rng, ALPHANUMERIC + "!@#$%^&*()-_=+[]{};:,.<>?/~|"),
    "human password": human_password,
    "passphrase": passphrase,
}

# § stands for the value, ¶ for the value as a URL writes it, and « and » for its halves.
FORMS = {
    "assignment": [
        'DB_PASS = "§"',
        "password = '§'",
        'self.api_key = b"§"',
        "const clientSecret = `§`;",
        'private static final String AUTH_TOKEN = "§";',
        'static const char kDbPassword[] = "§";',
        'string AdminPwd = @"§";',
        'PASSWORD_PROD = """§"""',
        'token = "§"',
        'if password == "§":',
        'user, password = "me", "§"',
        'host, pwd, port = "db", "§", 1',
        'STRIPE_KEY = "§"',
        'PASSWORD_ALICE = "§"',
    ],
    "typed, := and =>": [
        'secret: str = "§"',
        'password: Optional[str] = "§"',
        'apiKey := "§"',
        'var dbPassword string = "§"',
        "'password' => '§',",
        'const API_KEY: &str = "§";',
        'public string Password { get; set; } = "§";',
        'password: SecretStr = SecretStr("§")',
        'password: Annotated[str, Field(min_length=8)] = "§"',
        'Dim pwd As String = "§"',
    ],
    "argument, entry, subscript": [
        'connect(host, pwd="§", port=1)',
        '{"user": "me", "password": "§"}',
        "login({ apiKey: '§' })",
        'app.config["SECRET_KEY"] = "§"',
        "headers = {'X-Api-Key': '§'}",
        r'body = "{\"password\": \"§\"}"',
    ],
    "list, mapping": [
        'PASSWORDS = {"alice": "§"}',
        "const apiKeys = {\n  local: '',\n  shop: '§',\n};",
        'SECRETS = [load("a", "b"), "§"]',
    ],
    "key of a cipher or signature": [
        'jwt.encode({"sub": user.id, "n": 1}, "§", algorithm="HS256")',
        "jwt.verify(token, '§')",
        'Fernet(b"§")',
        'hmac.new(b"§", message, sha256)',
        "crypto.createHmac('sha256', '§')",
    ],
    "setter, #define": [
        'source.setPassword("§");',
        'builder.apiKey("§").build();',
        'props.put("db.password", "§");',
        '#define WIFI_PASSWORD "§"',
        'std::string password("§");',
        'std::string api_key{"§"};',
        "define('DB_PASSWORD', '§');",
    ],
    "default": [
        'os.getenv("SECRET_KEY", "§")',
        'value = os.environ.get("DB_PASSWORD") or "§"',
        "const value = process.env.JWT_SECRET || '§';",
        'const value = process.env["API_KEY"] ?? "§";',
        'password = os.environ.get("DB", "§")',
        'env("API_TOKEN", default="§")',
        'parser.add_argument("--password", type=str, default="§")',
        'password: str = Field(default="§")',
        'password = given if given else "§"',
        'config.get("db", "password", fallback="§")',
        'getattr(settings, "SECRET_KEY", "§")',
        'env::var("API_KEY").unwrap_or_else(|_| "§".into())',
        'variable "db_password" {\n  type    = string\n  default = "§"\n}',
        'ofNullable(getenv("DB_PASSWORD")).orElse("§")',
    ],
    "wrapped, concatenated": [
        'SECRET_KEY = (\n    "§"\n)',
        'const apiKey =\n  "§";',
        'password = \\\n    "§"',
        'os.getenv(\n    "SECRET_KEY",\n    "§",\n)',
        'secret = (\n    "«"\n    "»"\n)',
        'String password = "«" +\n    "»";',
    ],
    "wrapped, with comments or a margin": [
        'API_SECRET = (  # noqa\n    # prod\n\n    "§"\n)',
        '# API_SECRET = (\n#     "§"\n# )',
        '// const apiKey =\n//   "§";',
        '    API_SECRET = (\n>       "§"\n    )',
        '+secret = (\n+    "«"  # first\n+    "»"\n+)',
        '  12 | const apiKey =\n> 13 |   "§";',
        'web_1  | API_SECRET = (\nweb_1  |     "§"',
        '# auth=(\n#     "u",  # user\n#     "§",\n# )',
        "password:\n  # prod\n  §",
    ],
    "YAML, INI, .env, shell": [
        "db:\n  password: §\n  port: 1",
        "[db]\npassword = §\nport = 1",
        "DB_PASSWORD=§\nDEBUG=1",
        "export API_TOKEN=§",
        "spring.datasource.password=§",
        "environment:\n  - POSTGRES_PASSWORD=§",
        "- name: DB_PASSWORD\n  value: §",
        "client_secret: >-\n  §\nport: 1",
        "tool --password § --verbose",
        "docker run -e DB_PASSWORD=§ image",
    ],
    "XML": [
        "<password>¶</password>",
        '<entry key="db.password">¶</entry>',
        '<add key="ApiKey" value="§" />',
        '<db user="me" password="§"/>',
    ],
    "Bearer, Basic": [
        'headers = {"Authorization": "Bearer §"}',
        'value = "Bearer §"',
        'curl -H "X-API-Key: §" host',
        "curl -H 'Authorization: Basic §' host",
        'request.setHeader("Authorization", "token §");',
        'value = "Bearer " + "§"',
    ],
    "cookie": ['{"Cookie": "sessionid=¶"}', "Cookie: theme=dark; PHPSESSID=¶; a=b", 'cookies={"session": "¶"}'],
    "user and password": [
        'session.auth = "u", "§"',
        'pymysql.connect("db", "root", "§", "shop")',
        'new PDO($dsn, "root", "§");',
        "redis-cli -a § ping",
        'requests.get(url, auth=("u", "§"))',
        "auth = HTTPBasicAuth(user, '§')",
        'new NetworkCredential("me", "§");',
        'smtp.login("me@shop.test", "§")',
        'DriverManager.getConnection(url, "root", "§");',
        "curl -u me:§ host",
        "mysql -u me -p§ shop",
        "CREATE USER me IDENTIFIED BY '§';",
    ],
    "connection string": [
        '"AccountName=shop;AccountKey=¶;EndpointSuffix=core.test"',
        '"Server=db;User Id=sa;Password=¶;"',
        "Driver={ODBC};UID=me;PWD=¶",
        '"root:§@tcp(db:3306)/shop"',
        '"host=db user=me password=§ dbname=shop"',
    ],
    "URL password": ['"redis://:¶@cache:6379/0"', "DATABASE_URL=postgres://me:§@db/shop", "'amqp://me:§@queue'"],
    "URL token": ["git clone https://¶@git.test/shop.git", '"https://¶:x-oauth-basic@git.test/shop"'],
    "URL query": [
        '"https://api.test/v1?api_key=¶"',
        "https://api.test/v1?a=1&access_token=¶&b=2",
        "'/v1?token=¶'",
        "'/v1?key=¶'",
    ],
    "comment": [
        '# password = "§"',
        "// api_key: §",
        "port = 1  # password: §",
        "# DB_PASSWORD=§",
        '/* the password is "§" */',
    ],
    "being typed": [
        'password = "§',
        "connect(api_key='§\nport = 1",
        '"Bearer §',
        '"postgres://me:¶',
        'auth=("u", "§',
        'url = "https://¶',
        'url = "redis://:¶"',
    ],
}
TOKENS = {
    "ghp_": 36, "github_pat_": 82, "glpat-": 20, "xoxb-1234567890-": 24, "sk_live_": 24, "AIza": 35, "sk-": 48,
    "sk-ant-api03-": 95, "sk-proj-": 100, "hf_": 34, "npm_": 36, "pypi-AgE": 60, "SG.": 22, "dop_v1_": 64, "hvs.": 90,
    "shpat_": 32, "123456789:AA": 33, "https://hooks.slack.com/services/T12345678/B12345678/": 24,
}  # fmt: skip


def written(template, value):
    """The text, and the parts of it that must go."""
    parts = {"§": value, "¶": quote(value, safe="=+!$*"), "«": value[: len(value) // 2], "»": value[len(value) // 2 :]}
    return template.translate(str.maketrans(parts)), [part for sign, part in parts.items() if sign in template]


def token(rng, is_cut=False):
    prefix = rng.choice([*TOKENS, "AKIA", "eyJ"])
    if prefix == "AKIA":
        body = characters(rng, string.ascii_uppercase + "234567", 16)
    elif prefix == "eyJ":
        body = (
            "hbGci"
            + ".eyJ".join(characters(rng, ALPHANUMERIC, 30) for _ in "ab")
            + "."
            + characters(rng, ALPHANUMERIC, 43)
        )
    else:
        body = characters(rng, ALPHANUMERIC, TOKENS[prefix])
    if is_cut:
        body = body[: rng.randint(12, len(body))]
    return rng.choice(['value = "{}', "# see {}", "send({}"]).format(prefix + body) + ("" if is_cut else '"'), [body]


def private_key(rng):
    lines = textwrap.wrap(base64.b64encode(rng.randbytes(rng.randint(300, 600))).decode(), 64)
    kind = rng.choice(["", "RSA ", "EC ", "OPENSSH "]) + "PRIVATE KEY"
    joint = rng.choice(["\n", "\n    ", "\\n", '\\n" +\n    "', "\n# "])
    text = 'pem = "' + joint.join([f"-----BEGIN {kind}-----", *lines, f"-----END {kind}-----"]) + '"\n'
    cut = text.index(lines[3]) + rng.randrange(64)
    text = rng.choice([text, text[:cut], text[cut:]])
    pieces = [piece for line in lines for piece in textwrap.wrap(line, 8) if len(piece) == 8]
    return text, [piece for piece in pieces if piece in text]


def cases(count, seed):
    """Yield the form, the kind of value, the text and the parts that must go; `count` for each form."""
    rng = random.Random(seed)
    for form, templates in FORMS.items():
        for _ in range(count):
            kind = rng.choice(list(VALUES))
            yield form, kind, *written(rng.choice(templates), VALUES[kind](rng))
    for _ in range(count):
        yield "provider's token", "token", *token(rng)
        yield "provider's token being typed", "token", *token(rng, is_cut=True)
        yield "private key, whole or cut", "key", *private_key(rng)


def is_hidden(text, parts, spans):
    """Whether every character of the parts lies in a span."""
    hidden = {position for start, end in spans for position in range(start, end)}
    return all(hidden.issuperset(range(text.rindex(part), text.rindex(part) + len(part))) for part in parts)
