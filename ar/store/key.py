"""The key that signs this user's records."""

import hashlib
import hmac
import os
from dataclasses import dataclass, field

from ar import files


@dataclass(frozen=True)
class Key:
    secret: bytes = field(repr=False)

    @property
    def name(self) -> str:
        return hashlib.sha256(b"name:" + self.secret).hexdigest()[:12]

    def sign(self, message: str) -> str:
        return hmac.new(self.secret, message.encode(), hashlib.sha256).hexdigest()


def existing_key() -> Key | None:
    try:
        secret = (files.config_home() / "signing.key").read_bytes().strip()
    except FileNotFoundError:
        return None
    return Key(secret) if secret else None


def signing_key() -> Key:
    """The user's key, made on first use. Records signed by a lost key stay readable."""
    if key := existing_key():
        return key
    home = files.config_home()
    home.mkdir(parents=True, exist_ok=True, mode=0o700)
    with files.locked(home / "signing.lock"):
        key = existing_key() or Key(os.urandom(32).hex().encode())
        files.write_atomic(home / "signing.key", key.secret + b"\n", mode=0o600)
    return key
