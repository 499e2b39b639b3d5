"""Parses AUDIT_SIGNING_KEY: hex or Base64 from `openssl rand`, or PEM from `openssl genpkey`."""

import re
from base64 import b64decode
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from pydantic import SecretStr


def signing_key(setting: SecretStr | None) -> Ed25519PrivateKey | None:
    if not setting:
        return None
    text = setting.get_secret_value().strip()
    if re.fullmatch(r"[0-9a-fA-F]{64}", text):
        return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(text))
    if re.fullmatch(r"[A-Za-z0-9+/]{43}=", text):
        return Ed25519PrivateKey.from_private_bytes(b64decode(text))
    with suppress(OSError, RuntimeError, TypeError, ValueError, UnsupportedAlgorithm):
        pem = text.replace("\\n", "\n").encode() if "-----BEGIN" in text else Path(text).expanduser().read_bytes()
        if isinstance(key := load_pem_private_key(pem, password=None), Ed25519PrivateKey):
            return key
    raise ValueError(
        "it must be 64 hex digits, as from `openssl rand -hex 32`, "
        "or an Ed25519 private key in PEM with no password, as text or as a file that can be read"
    )
