"""Merging an upload's fields into a video that it matches by bytes alone. No value is erased."""

import json
from typing import Any

from videotovecs.db.models import JsonObject, Video
from videotovecs.exceptions import ConflictError
from videotovecs.names import fold_name
from videotovecs.services.videos.schemas import Edit


def merge_fields(video: Video, submitted: Edit) -> Edit:
    """Return the edit that fills empty fields and adds labels and metadata keys.

    Raises `field_conflict` if a submitted value differs from one that `video` has.
    """
    conflicts: list[str] = []
    if video.title and submitted.title and video.title != submitted.title:
        conflicts.append("title")
    if video.genre and submitted.genre and fold_name(video.genre) != fold_name(submitted.genre):
        conflicts.append("genre")
    metadata = _merge_objects(video.user_metadata, submitted.metadata or {}, "metadata", conflicts)
    if conflicts:
        raise ConflictError(
            "field_conflict",
            f"Video {video.id} has the same bytes and another value for "
            f"{', '.join(conflicts[:5])}. Nothing was changed.",
        )
    labels = {fold_name(name): name for name in [*video.labels, *(submitted.labels or ())]}
    return Edit(
        title=submitted.title or video.title,
        genre=submitted.genre or video.genre,
        labels=list(labels.values()),
        metadata=metadata,
    )


def _merge_objects(
    stored: JsonObject, submitted: JsonObject, path: str, conflicts: list[str]
) -> JsonObject:
    """Return the union of two JSON objects, and append the paths that differ to `conflicts`."""
    merged = dict(stored)
    for key, value in submitted.items():
        if key not in stored:
            merged[key] = value
        elif isinstance(stored[key], dict) and isinstance(value, dict):
            merged[key] = _merge_objects(stored[key], value, f"{path}.{key}", conflicts)
        elif _serialize_value(stored[key]) != _serialize_value(value):
            conflicts.append(f"{path}.{key}")
    return merged


def _serialize_value(value: Any) -> str:
    """Serialized, `1` differs from `true`, which `==` treats as equal."""
    return json.dumps(value, sort_keys=True)
