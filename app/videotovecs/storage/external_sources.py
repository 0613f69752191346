"""Videos that are indexed in place. They are only ever read."""

import errno
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote_to_bytes

from obstore.store import LocalStore

from videotovecs.exceptions import DomainError, ForbiddenError, InvalidInputError
from videotovecs.storage import s3
from videotovecs.storage.object_store import Blob, StorageError

_open_bucket = lru_cache(maxsize=32)(s3.open_store)


@dataclass(frozen=True)
class ExternalSource:
    url: str
    """Canonical: one file has one URL, however it was written."""
    blob: Blob

    @property
    def filename(self) -> str:
        return os.fsencode(self.blob.key.rpartition("/")[2]).decode(errors="replace")


def resolve_source(url: str, roots: Sequence[str]) -> ExternalSource:
    """Return the source at `url`, if it is under one of `roots` after following symbolic links."""
    if url.startswith("file:///"):
        path = _resolve_path(url)
        local_roots = (root for root in roots if not root.startswith("s3:"))
        if any(path.is_relative_to(_resolve_path(root)) for root in local_roots):
            _reject_symlink_loop(path, url)
            return ExternalSource(path.as_uri(), Blob(LocalStore(), str(path).removeprefix("/")))
    elif url.startswith("s3://"):
        # As in the AWS command line, the rest is the key itself, not percent-encoded.
        bucket_name, *segments = url.removeprefix("s3://").split("/")
        is_object_key = segments and segments[-1] and not {".", ".."} & set(segments)
        if is_object_key and any(url.startswith(root.rstrip("/") + "/") for root in roots):
            if "" in segments:
                detail = f"{url} cannot be read: its key has an empty path segment. Rename it."
                raise InvalidInputError("source_unavailable", detail)
            return ExternalSource(
                url, Blob(_open_bucket(f"s3://{bucket_name}"), "/".join(segments))
            )
    raise ForbiddenError(
        "source_not_allowed",
        f"{url} is not a file:/// or s3:// location under VIDEOTOVECS_SOURCE_ROOTS, after "
        "following links. Write it as such a URL, add its directory to that setting, or upload it.",
    )


def is_source_missing(url: str) -> bool:
    """Whether a registered source is known to be gone. It need not be under a root any more."""
    try:
        resolve_source(url, [url.rpartition("/")[0]]).blob.stat()
    except (FileNotFoundError, NotADirectoryError):
        return True
    except (DomainError, OSError, StorageError):
        pass
    return False


def _resolve_path(location: str) -> Path:
    if location.startswith("file://"):
        location = os.fsdecode(unquote_to_bytes(location.removeprefix("file://")))
        location = location.replace("\0", "\ufffd")
    # Unlike `Path.resolve`, this accepts a symlink loop. It leaves what follows one unresolved.
    return Path(os.path.realpath(location))


def _reject_symlink_loop(path: Path, url: str) -> None:
    """`path` is resolved, so a symlink that remains in it comes from a loop."""
    if any(map(os.path.islink, (path, *path.parents))):
        detail = f"{url} cannot be read: {os.strerror(errno.ELOOP)}."
        raise InvalidInputError("source_unavailable", detail)
