"""Eight processes change the same videos while workers index, train and cluster."""

import hashlib
import multiprocessing
import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import pytest

from tests.support.in_process_service import InProcessService
from tests.support.polling import wait_until
from tests.support.video_fixtures import create_unique_video

PROCESS_COUNT = 8
VIDEO_COUNT = 50
OPERATIONS_PER_PROCESS = 120
GENRES = ["music", "NEWS", "news", "Pottery", "pottery", "curling", None]
LABELS = ["rain", "Rain", "goal", "crowd", "night", "GOAL"]
OPERATION_WEIGHTS = {
    "upload": 35,
    "upload_by_bytes": 8,
    "patch": 25,
    "delete": 10,
    "reprocess": 12,
    "import_labels": 3,
    "reprocess_failed": 1,
    "train": 1,
    "cluster": 2,
    "reorder_genres": 2,
}
EXPECTED_ERROR_CODES = {"video_not_found", "too_few_examples", "too_few_videos", "genre_in_use"}


def send_operation(api, rng, operation, contents):
    external_id = f"video-{rng.randrange(VIDEO_COUNT)}"
    match operation:
        case "upload":
            params = {"external_id": external_id, "priority": rng.choice(["normal", "low"])}
            params |= {"genre": rng.choice(GENRES) or "", "labels": rng.sample(LABELS, 2)}
            return api.post("/videos", params=params, content=rng.choice(contents[1:]))
        case "upload_by_bytes":
            return api.post("/videos", content=contents[0])
        case "import_labels":
            numbers = rng.sample(range(VIDEO_COUNT), 20)
            rows = (f"video-{n},{rng.choice(GENRES) or ''},{rng.choice(LABELS)}" for n in numbers)
            return api.post("/labels", content="\n".join(["external_id,genre,labels", *rows]))
        case "reprocess_failed":
            return api.post("/videos/reprocess", json={"status": "failed"})
        case "train":
            return api.post("/classifiers", json={"method": "linear"})
        case "cluster":
            return api.post("/clusterings", json={"k": rng.randrange(2, 5)})
        case "reorder_genres":
            genres = api.get_json("/genres")["items"]
            return api.put("/genres", json={"items": rng.sample(genres, len(genres))})
    videos = api.get_json("/videos", external_id=external_id)["items"]
    path = f"/videos/{videos[0]['id'] if videos else 'absent'}"
    match operation:
        case "patch":
            edit = {"genre": rng.choice(GENRES), "labels": rng.sample(LABELS, 2)}
            return api.patch(path, json=edit | {"title": f"{rng.random()}"})
        case "delete":
            return api.delete(path)
    return api.post(f"{path}/reprocess")


def run_client(settings, contents, seed):
    """Send random operations through an API of this process. Return the unexpected errors."""
    rng, errors = random.Random(seed), []
    operations = rng.choices(
        *zip(*OPERATION_WEIGHTS.items(), strict=True), k=OPERATIONS_PER_PROCESS
    )
    with InProcessService(settings, workers=False) as service:
        for operation in operations:
            response = send_operation(service.api, rng, operation, contents)
            if response.is_error and response.json()["code"] not in EXPECTED_ERROR_CODES:
                errors.append((operation, response.json()))
    return errors


class EventMirror:
    """A copy of the library that knows only the change feed."""

    def __init__(self, api):
        self.api, self.cursor, self.videos, self.event_counts = api, "", {}, Counter()

    def apply_next_page(self):
        page = self.api.get_json("/events", cursor=self.cursor, limit=50, wait=0.2)
        self.event_counts.update(event["type"] for event in page["items"])
        if video_ids := {event["video_id"] for event in page["items"]} - {None}:
            current = {video["id"]: video for video in self.api.iterate_videos(id=list(video_ids))}
            unchanged = {id_: video for id_, video in self.videos.items() if id_ not in video_ids}
            self.videos = unchanged | current
        self.cursor = page["next_cursor"]
        return bool(page["items"])


def count_actual_values(api, videos):
    categories = [video["category"] for video in videos if video["category"]]
    objects = Counter()
    for video in (video for video in videos if video["category"]):
        shots = api.get_json(f"/videos/{video['id']}/shots")["items"]
        keyframes = [keyframe for shot in shots for keyframe in shot["keyframes"]]
        objects.update({item["label"] for keyframe in keyframes for item in keyframe["objects"]})
    genres = (video["genre"] or (video["category"] or {}).get("genre") for video in videos)
    return {
        "videos": Counter(video["status"] for video in videos),
        "errors": Counter(video["error"]["code"] for video in videos if video["error"]),
        "genres": Counter(filter(None, genres)),
        "objects": objects,
        "clusters": Counter(category["cluster"]["id"] for category in categories),
    }


def list_referenced_keys(service):
    rows = service.execute_sql(
        "SELECT storage_key FROM videos UNION SELECT standby_file ->> 'storage_key' FROM videos "
        "UNION SELECT images_key FROM features"
    )
    return {key for (key,) in rows if key is not None}


@pytest.mark.slow
def test_concurrent_writers_keep_the_feed_the_counts_and_storage_consistent(
    empty_service, tmp_path, caplog
):
    service, api = empty_service, empty_service.api
    contents = [create_unique_video(tmp_path).read_bytes() for _ in range(12)] + [b"not a video"]
    for number in range(VIDEO_COUNT):
        content = contents[1 + number % 11]
        api.post(f"/videos?external_id=video-{number}", content=content).raise_for_status()
    mirror = EventMirror(api)

    with ProcessPoolExecutor(PROCESS_COUNT, multiprocessing.get_context("spawn")) as pool:
        clients = [
            pool.submit(run_client, service.get_settings(), contents, seed)
            for seed in range(PROCESS_COUNT)
        ]
        while not all(client.done() for client in clients):
            mirror.apply_next_page()
        counts_during_writes = mirror.event_counts.copy()
    assert [error for client in clients for error in client.result()] == []
    api.wait_until_idle()
    while mirror.apply_next_page():
        pass

    for event_type in ("video.ready", "video.deleted", "classifier.activated", "clusters.updated"):
        assert counts_during_writes[event_type] > 0
    assert mirror.videos == {video["id"]: video for video in api.iterate_videos()}
    created_count, deleted_count = (
        mirror.event_counts[f"video.{n}"] for n in ("created", "deleted")
    )
    assert created_count - deleted_count == len(mirror.videos)
    assert len(list(api.iterate_videos(sha256=hashlib.sha256(contents[0]).hexdigest()))) == 1

    videos, stats = list(api.iterate_videos(include="category")), api.get_json("/stats")
    for name, actual_counts in count_actual_values(api, videos).items():
        assert +Counter(stats[name]) == actual_counts, name
    labels = {label for video in videos for label in video["labels"]}
    assert len(labels) == len({label.casefold() for label in labels})

    def list_stored_keys():
        return {"/".join(file.parts[-3:]) for file in service.list_stored_files()}

    wait_until(
        lambda: not service.execute_sql("SELECT 1 FROM file_deletions WHERE delete_after < now()")
    )
    assert list_stored_keys() == list_referenced_keys(service)
    assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []
    query = "SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()"
    assert service.execute_sql(query) == [(0,)]
