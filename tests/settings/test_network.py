"""The proxy and CA variables, held against each library's own reading of them. Nothing is connected to."""

import os
import ssl
from pathlib import Path
from unittest.mock import patch

import httpx
import pytest
import trustme
from botocore.utils import get_environ_proxies

from bot.slack.api import web_client
from countersign.settings import network
from countersign.settings.environment import load_settings
from countersign.settings.errors import ConfigError

PROXY = "http://127.0.0.1:9"
PEM = trustme.CA().cert_pem.bytes().decode()


@pytest.fixture(autouse=True)
def empty_folder_and_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with patch.dict(os.environ, {"HOME": str(tmp_path), "COUNTERSIGN_DATA": "data"}, clear=True):
        yield


@pytest.mark.parametrize(
    ("variables", "is_proxied"),
    [
        ({}, False),
        ({"HTTPS_PROXY": PROXY}, True),
        ({"https_proxy": "127.0.0.1:9"}, True),
        ({"https_proxy": PROXY, "HTTPS_PROXY": "http://127.0.0.1:1"}, True),
        ({"ALL_PROXY": PROXY}, True),
        *[
            ({"HTTPS_PROXY": PROXY, "NO_PROXY": hosts}, False)
            for hosts in ("example.com", ".example.com", "*.example.com", "a b, .API.example.com", "a,*")
        ],
        ({"HTTPS_PROXY": PROXY, "no_proxy": "ample.com,,localhost"}, True),
    ],
)
def test_every_library_chooses_the_same_way(variables, is_proxied):
    os.environ.update(variables)
    load_settings()
    url, expected = "https://api.example.com/", PROXY if is_proxied else None
    assert network.proxy_for(url) == web_client(None, url).proxy == get_environ_proxies(url).get("https") == expected
    with httpx.Client(verify=False) as client:
        assert (client._transport_for_url(httpx.URL(url)) is not client._transport) == is_proxied


def test_slack_alone_still_takes_http_proxy_for_https():
    os.environ["HTTP_PROXY"] = PROXY
    load_settings()
    assert (web_client(None, "https://example.com").proxy, network.proxy_for("https://example.com")) == (PROXY, None)


@pytest.mark.parametrize(
    "value", ["ca.pem", "~/ca.pem", PEM, PEM.replace("\n", "\\n"), PEM.replace("\n", " ")], ids=range(5)
)
def test_a_ca_is_added_to_the_public_ones(value):
    Path("ca.pem").write_text(f"우리 회사\n{PEM}", encoding="utf-8-sig", newline="\r\n")
    os.environ["EXTRA_CA_CERTS"] = value
    load_settings()
    load_settings()
    (bundle,) = Path("data").iterdir()
    assert network.network_variables() == dict.fromkeys(network.CA_VARIABLES, str(bundle.absolute()))
    assert PEM in bundle.read_text()
    assert bundle.read_text().count("BEGIN") > 100


def test_ssl_cert_file_reaches_the_clients_that_do_not_read_it():
    Path("ca.pem").write_text(PEM)
    os.environ.update(SSL_CERT_FILE="ca.pem", GIT_SSL_CAINFO="mine.pem")
    load_settings()
    assert (os.environ["SSL_CERT_FILE"], os.environ["GIT_SSL_CAINFO"]) == ("ca.pem", "mine.pem")
    assert PEM in Path(os.environ["AWS_CA_BUNDLE"]).read_text()


@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        ({"EXTRA_CA_CERTS": "missing.pem"}, "cannot be read"),
        ({"EXTRA_CA_CERTS": "ca.der"}, "no whole PEM certificate"),
        ({"EXTRA_CA_CERTS": PEM[:100] + PEM[200:]}, "no whole PEM certificate"),
        ({"EXTRA_CA_CERTS": PEM, "COUNTERSIGN_DATA": "ca.der"}, "COUNTERSIGN_DATA must be a folder"),
    ],
    ids=["missing", "binary", "cut", "read-only"],
)
def test_a_ca_that_cannot_be_used_is_named(variables, advice):
    Path("ca.der").write_bytes(ssl.PEM_cert_to_DER_cert(PEM))
    os.environ.update(variables)
    with pytest.raises(ConfigError, match=f"EXTRA_CA_CERTS.*{advice}"):
        load_settings()
