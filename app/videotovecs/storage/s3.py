"""S3 clients, their retry policies, and the errors that retrying does not fix."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from obstore.exceptions import BaseError, GenericError, PermissionDeniedError
from obstore.store import S3Store

from videotovecs.exceptions import SetupError, summarize_exception

if TYPE_CHECKING:
    from obstore.store import RetryConfig

LONG_RETRIES: "RetryConfig" = {
    "max_retries": 12,
    "retry_timeout": timedelta(minutes=3),
    "backoff": {
        "init_backoff": timedelta(seconds=1),
        "max_backoff": timedelta(seconds=10),
        "base": 2,
    },
}
"""For uploads and backups, where one failed request discards the whole transfer."""
SHORT_RETRIES: "RetryConfig" = {"max_retries": 4, "retry_timeout": timedelta(seconds=10)}
"""For reads, which occupy a request thread, and which the client or the job queue repeats."""
SINGLE_RETRY: "RetryConfig" = {"max_retries": 1, "retry_timeout": timedelta(seconds=1)}

# obstore has no exception type for most of these. A response to HEAD has only a status.
_CONFIGURATION_ERRORS = {
    r"redirect without LOCATION|\b(PermanentRedirect|AuthorizationHeaderMalformed)\b": (
        "The S3 bucket is in another region. Set AWS_REGION to the bucket's region"
    ),
    r"status code: 40[13]|\b(AccessDenied|InvalidAccessKeyId|SignatureDoesNotMatch)\b": (
        "S3 denied access. Check the AWS credentials and their permissions for the bucket"
    ),
    r"\b(ExpiredToken|InvalidToken)\b": "The AWS session token is expired or invalid",
    r"\bNoSuchBucket\b": "The S3 bucket does not exist. Check its name and AWS_ENDPOINT",
    r"performing HEAD .* status code: 400": (
        "S3 rejected the request with status 400. Check AWS_REGION and the AWS credentials"
    ),
}


class S3ConfigurationError(OSError, PermissionDeniedError):
    """S3 is reachable, but rejects the credentials, the region or the bucket name."""

    def __init__(self, message: str) -> None:
        super().__init__(errno.EACCES, message)

    def __str__(self) -> str:
        return str(self.strerror)


@contextmanager
def translate_errors() -> Iterator[None]:
    """Raise S3ConfigurationError in place of an error that is not an outage."""
    try:
        yield
    except (BaseError, FileNotFoundError) as error:
        for pattern, message in _CONFIGURATION_ERRORS.items():
            if re.search(pattern, str(error)):
                raise S3ConfigurationError(message) from error
        raise


def open_store(
    url: str, retries: "RetryConfig" = SHORT_RETRIES, timeout: timedelta = timedelta(hours=12)
) -> S3Store:
    """Configured by the `AWS_*` variables. `timeout` limits a request, including its body."""
    return S3Store.from_url(
        url,
        retry_config=retries,
        client_options={
            "timeout": timeout,
            "read_timeout": timedelta(seconds=30),
            # Giving any client option makes the library ignore this variable.
            "allow_http": _is_enabled("AWS_ALLOW_HTTP"),
        },
        **load_profile(),
    )


@contextmanager
def open_client(bucket_name: str) -> Iterator[Any]:
    """A boto3 client with the configuration of `open_store`. It raises obstore's exceptions."""
    import boto3  # Slow to import, and rarely needed.
    from botocore import UNSIGNED
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    endpoint, style = _get_endpoint(), "auto"
    if endpoint and _is_enabled("AWS_VIRTUAL_HOSTED_STYLE_REQUEST"):
        # obstore expects the bucket in the endpoint's host name, and boto3 adds it.
        endpoint, style = endpoint.replace(f"//{bucket_name}.", "//"), "virtual"
    config = Config(
        signature_version=UNSIGNED if _is_enabled("AWS_SKIP_SIGNATURE") else None,
        s3={"addressing_style": style},
        retries={"mode": "standard"},
    )
    with translate_errors():
        try:
            client = boto3.Session().client(
                "s3", endpoint_url=endpoint, region_name=_get_region(), config=config
            )
            try:
                yield client
            finally:
                client.close()
        except (BotoCoreError, ClientError) as error:
            raise GenericError(str(error)) from error


def list_objects(bucket_name: str, prefix: str) -> Iterator[tuple[str, int]]:
    """The key and size of each object under the directory `prefix`.

    This uses boto3, because obstore's listing fails at the first key such as `logs//x.txt`.
    """
    parameters = {"Bucket": bucket_name, "Prefix": prefix and prefix.rstrip("/") + "/"}
    if _is_enabled("AWS_REQUEST_PAYER"):
        parameters["RequestPayer"] = "requester"
    with open_client(bucket_name) as client:
        for page in client.get_paginator("list_objects_v2").paginate(**parameters):
            for entry in page.get("Contents", ()):
                if not entry["Key"].endswith("/"):  # A directory marker.
                    yield entry["Key"], entry["Size"]


def load_profile() -> dict[str, Any]:
    """`S3Store` arguments from AWS_PROFILE, which obstore ignores. Other variables override it."""
    if not (name := os.environ.get("AWS_PROFILE")):
        return {}
    import botocore.session
    from botocore.exceptions import BotoCoreError
    from obstore.auth.boto3 import Boto3CredentialProvider

    try:
        session = botocore.session.Session()
        profile = session.get_scoped_config()
        # botocore returns temporary credentials that are valid for at least 10 more minutes.
        provider = Boto3CredentialProvider(session, ttl=timedelta(minutes=10))
    except (BotoCoreError, ValueError) as error:
        raise SetupError(
            f"Cannot load AWS_PROFILE={name}: {summarize_exception(error)}."
        ) from error
    arguments = {
        "credential_provider": provider,
        "region": _get_region() or profile.get("region"),
        "endpoint": _get_endpoint() or profile.get("endpoint_url"),
    }
    return {key: value for key, value in arguments.items() if value}


def _get_region() -> str | None:
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")


def _get_endpoint() -> str | None:
    names = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
    return next(filter(None, map(os.environ.get, names)), None)


def _is_enabled(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in {"1", "true", "on", "yes", "y", "requester"}
