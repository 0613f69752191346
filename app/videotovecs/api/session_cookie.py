"""The session cookie of the dashboard: an expiry time, signed for one key."""

import hmac
import time

from itsdangerous import BadSignature, Signer

from videotovecs.settings import Settings

SIGN_IN_PATH = "/ui/sign-in"
SESSION_LIFETIME_S = 7 * 24 * 3600
_NAME_SUFFIX_BYTES = 4


class SessionCookie:
    def __init__(self, settings: Settings, secret: bytes) -> None:
        self._signers_by_key = {
            key: Signer(secret, f"session {key}", key_derivation="hmac", digest_method="sha256")
            for key in settings.api_keys + settings.read_keys
        }
        # Browsers share cookies between the ports of a host, so each library has its own name.
        name_digest = hmac.digest(secret, b"cookie-name", "sha256")
        self.name = f"videotovecs_{name_digest[:_NAME_SUFFIX_BYTES].hex()}"

    def create_value(self, key: str) -> str:
        expires = int(time.time()) + SESSION_LIFETIME_S
        return self._signers_by_key[key].sign(str(expires)).decode()

    def find_key(self, value: str) -> str | None:
        """Return the key for which `value` was created, unless it is revoked or has expired."""
        for key, signer in self._signers_by_key.items():
            try:
                expires = int(signer.unsign(value))
            except BadSignature:
                continue
            return key if expires > time.time() else None
        return None
