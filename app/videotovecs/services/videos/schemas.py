"""The fields that users set on a video, from a form, JSON, a query string or a CSV."""

import json
from collections.abc import Sized
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from videotovecs.exceptions import InvalidInputError, TooLargeError
from videotovecs.names import normalize_name
from videotovecs.settings import Settings

MAX_JSON_DEPTH = 32


def _validate_text(text: str) -> str:
    if "\0" in text:
        raise ValueError("text cannot contain the NUL character")
    text.encode()  # A lone surrogate raises a ValueError too.
    return text


def _validate_not_blank(name: str) -> str:
    if not name:
        raise ValueError("a name cannot be blank (null clears a genre)")
    return name


def _validate_json(value: Any, depth: int = 0) -> Any:
    if depth > MAX_JSON_DEPTH:
        raise ValueError(f"JSON may be nested at most {MAX_JSON_DEPTH} levels deep")
    if isinstance(value, str):
        _validate_text(value)
    elif isinstance(value, float):
        json.dumps(value, allow_nan=False)
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _validate_json(item, depth + 1)
    return value


_STORABLE = AfterValidator(_validate_text)
Text = Annotated[str, StringConstraints(max_length=1000), _STORABLE]
Name = Annotated[
    str,
    StringConstraints(max_length=100),
    _STORABLE,
    AfterValidator(normalize_name),
    AfterValidator(_validate_not_blank),
]
ExternalId = Annotated[str, StringConstraints(min_length=1, max_length=500), _STORABLE]
Url = Annotated[str, StringConstraints(min_length=1, max_length=4096), _STORABLE]
Metadata = Annotated[dict[str, Any], AfterValidator(_validate_json)]
Priority = Literal["normal", "low"]


# The class name is an OpenAPI component name, so generated clients depend on it.
class Edit(BaseModel):
    """A JSON Merge Patch: an omitted field is unchanged, and null clears a field."""

    model_config = ConfigDict(extra="forbid")

    title: Text | None = None
    genre: Name | None = Field(None, examples=["cooking"])
    labels: list[Name] | None = Field(None, examples=[["kitchen", "tutorial"]])
    metadata: Metadata | None = Field(None, examples=[{"channel": "food"}])


class UploadFields(Edit):
    external_id: ExternalId | None = Field(None, description="Your own id for the video.")
    priority: Priority = "normal"


def check_label_count(settings: Settings, labels: Sized | None) -> None:
    if len(labels or ()) > settings.max_labels:
        detail = f"A video may have at most {settings.max_labels} labels (VIDEOTOVECS_MAX_LABELS)."
        raise InvalidInputError("too_many_labels", detail)


def check_metadata_size(settings: Settings, metadata: Any) -> None:
    if len(json.dumps(metadata, ensure_ascii=False).encode()) > settings.max_metadata_bytes:
        raise TooLargeError(
            "metadata_too_large",
            f"Metadata may have at most {settings.max_metadata_bytes} bytes "
            "(VIDEOTOVECS_MAX_METADATA_BYTES).",
        )
