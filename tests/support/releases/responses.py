"""The responses by which two releases are compared, read through the HTTP API alone."""

import hashlib
import shutil
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

SOURCE_DIRECTORY = Path("/tmp/videotovecs-release-sources")
"""A library stores the absolute URL of an in-place source, so this path is fixed."""
MEDIA_URL_FIELDS = {"file_url", "thumbnail_url", "image_url"}


@contextmanager
def lock_source_directory():
    """Yield an empty SOURCE_DIRECTORY. Concurrent test runs wait for each other."""
    with FileLock(SOURCE_DIRECTORY.with_suffix(".lock")):
        shutil.rmtree(SOURCE_DIRECTORY, ignore_errors=True)
        SOURCE_DIRECTORY.mkdir()
        try:
            yield SOURCE_DIRECTORY
        finally:
            shutil.rmtree(SOURCE_DIRECTORY)


def read_responses(api, video_ids):
    """Return the responses by section. Videos outside `video_ids` are omitted from every list."""
    videos = [video for video in api.iterate_videos() if video["id"] in video_ids]
    indexed_ids = [video["id"] for video in videos if video["shot_count"]]

    def read_each(resource):
        return {
            video_id: api.get_json(f"/videos/{video_id}/{resource}") for video_id in indexed_ids
        }

    def list_ids(**filters):
        return [video["id"] for video in api.iterate_videos(**filters) if video["id"] in video_ids]

    def read_matches(resource, **parameters):
        return {
            video_id: [
                match | {"video": match["video"]["id"]}
                for match in api.get_json(f"/videos/{video_id}/{resource}", **parameters)["items"]
                if match["video"]["id"] in video_ids
            ]
            for video_id in indexed_ids
        }

    genres = api.get_json("/genres")["items"]
    labels = sorted({label for video in videos for label in video["labels"]})
    return {
        "videos": videos,
        "shots": read_each("shots"),
        "features": read_each("features"),
        "predictions": read_each("category"),
        "scene_neighbors": read_matches("similar", metric="scene", limit=200),
        "dffm_neighbors": read_matches("similar", metric="dffm", limit=200),
        "copies": read_matches("copies"),
        "genres": genres,
        "classifiers": api.get_json("/classifiers")["items"],
        "clusters": [
            {
                "id": cluster["id"],
                "name": cluster["name"],
                "medoid": cluster["medoid"]["id"],
                "members": list_ids(cluster=cluster["id"]),
            }
            for cluster in api.get_json("/clusters")["items"]
        ],
        "filters": {
            **{f"genre={genre['name']}": list_ids(genre=genre["name"]) for genre in genres},
            **{f"label={label}": list_ids(label=label) for label in labels},
            "object=clock": list_ids(object="clock"),
            "metadata": list_ids(metadata='{"channel": "news"}'),
            "needs_review": list_ids(needs_review=True),
        },
    }


def read_classifier_predictions(api, video_ids):
    """Activate each stored classifier and read its predictions, then restore the active ones."""
    classifiers = api.get_json("/classifiers")["items"]
    predictions = {}
    for classifier in sorted(classifiers, key=lambda classifier: classifier["active"]):
        api.post(f"/classifiers/{classifier['id']}/activate").raise_for_status()
        field = "genres" if classifier["target"] == "genre" else "labels"
        predictions[classifier["id"]] = {
            video_id: {
                entry["name"]: entry
                for entry in api.get_json(f"/videos/{video_id}/category")[field]
            }
            for video_id in video_ids
        }
    api.wait_until_idle()
    return predictions


def read_events(api):
    """Return one page per event, so that every cursor is recorded."""
    pages, cursor = [], ""
    while (page := api.get_json("/events", cursor=cursor, limit=1))["items"]:
        pages.append(page)
        cursor = page["next_cursor"]
    return pages


def hash_files(api, urls):
    return {
        url: hashlib.sha256(api.get(url).raise_for_status().content).hexdigest() for url in urls
    }


def find_media_urls(value):
    if isinstance(value, dict):
        for key, child in value.items():
            if key in MEDIA_URL_FIELDS and child:
                yield child
            yield from find_media_urls(child)
    elif isinstance(value, list):
        for child in value:
            yield from find_media_urls(child)
