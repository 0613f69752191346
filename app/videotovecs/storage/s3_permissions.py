"""Checks of the S3 permissions that storage and sources need. Each raises SetupError."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath

from videotovecs.exceptions import SetupError
from videotovecs.storage import s3


def check_storage(url: str) -> None:
    bucket_name, _, prefix = url.removeprefix("s3://").partition("/")
    store = s3.open_store(url, s3.SINGLE_RETRY)
    key = f"checks/{secrets.token_hex(8)}"
    with _require_permission("s3:PutObject", url):
        store.put(key, b"check")
    try:
        with _require_permission("s3:GetObject", url):
            store.get(key).bytes()
    finally:
        with _require_permission("s3:DeleteObject", url):
            store.delete(key)
    # Without this permission, S3 answers 403 instead of 404 for a missing object.
    with _require_permission("s3:ListBucket", url):
        next(s3.list_objects(bucket_name, prefix), None)
    with _require_permission("s3:AbortMultipartUpload", url), s3.open_client(bucket_name) as client:
        target = {"Bucket": bucket_name, "Key": str(PurePosixPath(store.prefix or "", key))}
        try:
            upload_id = client.create_multipart_upload(**target)["UploadId"]
        except client.exceptions.ClientError:
            return  # A bucket policy may require encryption headers that only `store` sends.
        client.abort_multipart_upload(**target, UploadId=upload_id)


def check_source_root(url: str) -> None:
    bucket_name, _, prefix = url.removeprefix("s3://").partition("/")
    with _require_permission("s3:ListBucket", url):
        keys = (key for key, _ in s3.list_objects(bucket_name, prefix))
        key = next((key for key in keys if "" not in key.split("/")), None)
    if key is not None:
        with _require_permission("s3:GetObject", url):
            s3.open_store(f"s3://{bucket_name}", s3.SINGLE_RETRY).head(key)


@contextmanager
def _require_permission(permission: str, url: str) -> Iterator[None]:
    try:
        with s3.translate_errors():
            yield
    except s3.S3ConfigurationError as error:
        raise SetupError(f"{permission} failed for {url}. {error}.") from error
