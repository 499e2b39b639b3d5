"""Applies the private CA and proxy settings to every library, by setting the variables that each one reads."""

import os
import re
import ssl
from contextlib import suppress
from hashlib import sha256
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies_environment, proxy_bypass

import certifi

# Who reads which: OpenSSL, httpx and uv; boto3; requests; curl; pip; git; Node.js.
CA_VARIABLES = (
    *("SSL_CERT_FILE", "AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("PIP_CERT", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"),
)
_PROXY_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "NODE_USE_ENV_PROXY")
_MIRROR_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "NPM_CONFIG_REGISTRY")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----")


def certificates_in(source: str) -> list[str]:
    """Return the certificates in a PEM file or in PEM text, or raise `ValueError` with the reason.

    Text is accepted because some hosting platforms cannot be given a file.
    """
    try:
        text = source.replace("\\n", "\n") if "-----BEGIN" in source else _read(source)
    except OSError as error:
        raise ValueError(f"The file cannot be read ({error.strerror}). Give the path of a PEM file") from None
    certificates = _certificates(text)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata="".join(certificates))
    except (ssl.SSLError, ValueError):
        raise ValueError("It holds no whole PEM certificate. Convert a DER file with `openssl x509`") from None
    return certificates


def trust(extra: list[str], folder: Path) -> None:
    """Write a CA bundle of `extra` plus every CA already trusted, and point the CA variables at it.

    With no `extra`, only unset variables are set. Call this before aiohttp is imported.
    """
    named = [os.environ.get(name) for name in CA_VARIABLES]
    files = dict.fromkeys([certifi.where(), ssl.get_default_verify_paths().cafile, *named])
    known = [each for file in files if file and Path(file).is_file() for each in _certificates(_read(file))]
    text = "".join(sorted({*known, *extra}))
    bundle = folder / f"ca-{sha256(text.encode()).hexdigest()[:16]}.pem"
    if not bundle.exists():
        folder.mkdir(parents=True, exist_ok=True)
        draft = bundle.with_suffix(f".{os.getpid()}")  # another replica may be about to read the bundle
        draft.write_text(text, encoding="ascii")
        draft.replace(bundle)
    for name in CA_VARIABLES:
        if extra or not os.environ.get(name):
            os.environ[name] = str(bundle)


def align_proxies() -> None:
    """Rewrite the proxy variables in the one spelling that every library takes the same way."""
    given = getproxies_environment()
    aligned = {}
    for scheme in ("http", "https"):
        if address := given.get(scheme, given.get("all", "")).strip():
            address = address if "://" in address else f"http://{address}"
            if address.startswith("http"):  # no client here speaks SOCKS
                aligned[f"{scheme}_proxy"] = address
    if not aligned:
        return
    hosts = given.get("no", "").replace(",", " ").split()
    aligned["no_proxy"] = "*" if "*" in hosts else ",".join(host.lstrip("*.") for host in hosts)
    os.environ.update(aligned | {name.upper(): value for name, value in aligned.items()})
    os.environ.setdefault("NODE_USE_ENV_PROXY", "1")


def go_round_the_proxy(host: str) -> None:
    os.environ["no_proxy"] = f"{getproxies_environment().get('no', '')},{host}".lstrip(",")
    align_proxies()


def proxy_for(url: str, or_http_proxy: bool = False) -> str | None:
    """Return the proxy for a URL, or None. aiohttp needs this, as its `trust_env` would also send ~/.netrc
    passwords.
    """
    address, proxies = urlsplit(url), getproxies_environment()
    if not proxies or proxy_bypass(address.netloc.rpartition("@")[2]):
        return None
    proxy = proxies.get("https" if address.scheme in ("https", "wss") else "http")
    return proxy or (proxies.get("http") if or_http_proxy else None)


def network_variables() -> dict[str, str]:
    """Return the CA, proxy and mirror variables to pass to a child process, which inherits little else."""
    wanted = {*CA_VARIABLES, "SSL_CERT_DIR", *_PROXY_VARIABLES, *_MIRROR_VARIABLES}
    return {name: value for name, value in os.environ.items() if name.upper() in wanted}


def _read(file: str) -> str:
    return Path(file).expanduser().read_text(encoding="ascii", errors="ignore")


def _certificates(text: str) -> list[str]:
    bodies = ("\n".join(body.split()) for body in _CERTIFICATE.findall(text))
    return [f"-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n" for body in bodies]


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"
