"""Which requests go through the user's proxy. Loopback never does, and NO_PROXY may hold address ranges."""

import ipaddress
import os
import re
from urllib.parse import urlsplit
from urllib.request import getproxies

from codefilter.errors import InputError

LOOPBACK = ("localhost", "127.0.0.1", "::1")
PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")
# The servers that libraries reach with clients of their own.
SERVER_VARIABLES = ("PREFECT_API_URL", "MLFLOW_TRACKING_URI", "HF_ENDPOINT", "AWS_ENDPOINT_URL", "PIP_INDEX_URL")

Network = ipaddress.IPv4Network | ipaddress.IPv6Network


def proxy_for(url: str) -> str | None:
    """The proxy that a request for `url` goes through, or None.

    Give it to the transport, as in `httpx.Client(transport=httpx.HTTPTransport(proxy=proxy_for(url)))`. A client that
    has a transport does not read the proxy variables itself, and still honours SSL_CERT_FILE.
    """
    proxies = _proxies()
    scheme = next((name for name in (urlsplit(url).scheme, "all") if name in proxies), None)
    if scheme is None or _is_direct(url):
        return None
    if not _is_usable(proxies[scheme]):  # Its value is not shown, since it may hold a password.
        raise _unusable_proxy_error(scheme)
    return proxies[scheme]


def check_proxies() -> None:
    """Refuse an unusable proxy: some libraries' clients fail to start with one, even to reach loopback."""
    for scheme, proxy in _proxies().items():
        if "*" not in _no_proxy_entries() and not _is_usable(proxy):
            raise _unusable_proxy_error(scheme)


def normalize_environment() -> None:
    """Restate the proxy variables so that httpx, requests and websockets all read them as `proxy_for` does."""
    if not getproxies():
        return
    proxies, bypassed = _proxies(), _no_proxy_entries()
    os.environ.update({f"{scheme}_proxy": proxy for scheme, proxy in proxies.items()})
    if "all" in proxies and "https" not in proxies:  # websockets does not know ALL_PROXY.
        os.environ.setdefault("wss_proxy", proxies["all"])
        os.environ.setdefault("ws_proxy", proxies.get("http", proxies["all"]))
    servers = [_host(url) for name in SERVER_VARIABLES if _is_direct(url := os.environ.get(name, ""))]
    entries = ["*"] if "*" in bypassed else list(dict.fromkeys([*bypassed, *LOOPBACK, *servers]))
    # Python's libraries prefer the lower-case name, so the upper-case one can keep what httpx cannot parse.
    os.environ["NO_PROXY"] = ",".join(entries)
    os.environ["no_proxy"] = ",".join(filter(_suits_httpx, entries))


def _proxies() -> dict[str, str]:
    configured = {scheme: proxy.strip() for scheme, proxy in getproxies().items() if scheme in ("http", "https", "all")}
    # GNOME writes socks:// for a SOCKS 5 proxy.
    return {
        scheme: re.sub(r"^socks://", "socks5://", proxy) if "://" in proxy else f"http://{proxy}"
        for scheme, proxy in configured.items()
        if proxy
    }


def _no_proxy_entries() -> list[str]:
    listed = f"{os.environ.get('no_proxy', '')},{os.environ.get('NO_PROXY', '')}".lower()
    entries = (re.sub(r"^\*\.", ".", entry) for entry in re.findall(r"[^\s,;]+", listed))
    return [re.sub(r"^\[(.*)\](?::\d+)?", r"\1", entry) for entry in entries]


def _is_direct(url: str) -> bool:
    try:
        host, port = _host(url), urlsplit(url).port
    except ValueError:
        return False
    address = _network(host)
    if address and (address.is_loopback or address.is_unspecified):
        return True
    for entry in (*_no_proxy_entries(), "localhost"):
        if address and (network := _network(entry)):
            if address.network_address in network:
                return True
        elif entry == "*" or any(f".{name}".endswith(f".{entry.lstrip('.')}") for name in (host, f"{host}:{port}")):
            return bool(host)
    return False


def _host(url: str) -> str:
    return urlsplit(url).hostname or ""


def _network(text: str) -> Network | None:
    try:
        return ipaddress.ip_network(text, strict=False)
    except ValueError:
        return None


def _suits_httpx(entry: str) -> bool:
    if network := _network(entry):
        return network.version == 4 or not {"/", "%"} & set(entry)
    return bool(re.fullmatch(r"(https?://(?=[a-z]))?[a-z0-9_.*-]+(:[0-9]+)?", entry))


def _is_usable(proxy: str) -> bool:
    try:
        parts = urlsplit(proxy)
        return parts.scheme in PROXY_SCHEMES and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _unusable_proxy_error(scheme: str) -> InputError:
    schemes = ", ".join(PROXY_SCHEMES)
    return InputError(f"{scheme.upper()}_PROXY must be a URL such as http://HOST:PORT, with one of {schemes}.")
