"""Tests of a request's Content-Type."""

from starlette.datastructures import Headers


def has_json_body(headers: Headers) -> bool:
    return _get_media_type(headers) == "application/json"


def has_multipart_body(headers: Headers) -> bool:
    return _get_media_type(headers).startswith("multipart/")


def _get_media_type(headers: Headers) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()
