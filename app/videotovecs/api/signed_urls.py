"""Media URLs that a browser can load without a key."""

import time

from itsdangerous import Signer

from videotovecs.settings import Settings

URL_WINDOW_S = 6 * 3600
"""A URL stays the same for one window, so that browsers cache it, and is valid for one more."""


class UrlSigner:
    """Without keys, it returns URLs unsigned."""

    def __init__(self, settings: Settings, secret: bytes) -> None:
        keys = sorted(settings.api_keys + settings.read_keys)
        self._is_enabled = bool(keys)
        # The keys are in the salt, so revoking a key also revokes the URLs that its holder kept.
        salted_signer = Signer(
            secret, f"media-url {','.join(keys)}", key_derivation="hmac", digest_method="sha256"
        )
        # The key is derived once, since one response can have hundreds of URLs.
        self._signer = Signer(
            salted_signer.derive_key(), key_derivation="none", digest_method="sha256"
        )

    def build_file_url(self, video_id: str) -> str:
        return self._sign_path(f"/videos/{video_id}/file")

    def build_thumbnail_url(self, video_id: str) -> str:
        return self._sign_path(f"/videos/{video_id}/thumbnail")

    def build_keyframe_url(self, video_id: str, index: int) -> str:
        return self._sign_path(f"/videos/{video_id}/keyframes/{index}")

    def verify_signature(self, path: str, expires: str, signature: str) -> bool:
        is_authentic = self._signer.verify_signature(f"{expires} {path}", signature)
        return self._is_enabled and is_authentic and int(expires) > time.time()

    def _sign_path(self, path: str) -> str:
        if not self._is_enabled:
            return path
        next_window_start = (int(time.time()) // URL_WINDOW_S + 1) * URL_WINDOW_S
        expires = next_window_start + URL_WINDOW_S
        signature = self._signer.get_signature(f"{expires} {path}").decode()
        return f"{path}?expires={expires}&signature={signature}"
