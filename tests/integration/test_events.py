"""The change feed."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.polling import wait_until
from tests.support.video_fixtures import create_unique_video

WRITER_COUNT = 4
UPLOADS_PER_WRITER = 25
EXTERNAL_ID_COUNT = 12
DELETE_PROBABILITY = 0.3


@pytest.mark.slow
def test_a_mirror_built_from_the_feed_equals_the_library(empty_service, tmp_path):
    api, mirror, cursor = empty_service.api, {}, ""
    contents = [create_unique_video(tmp_path).read_bytes() for _ in range(2)]
    contents += [b"invalid %d" % index for index in range(10)]

    def make_random_changes(seed):
        rng = random.Random(seed)
        for step in range(UPLOADS_PER_WRITER):
            content, external_id = rng.choice(contents), rng.randrange(EXTERNAL_ID_COUNT)
            response = api.post(f"/videos?external_id={external_id}", content=content)
            url = response.raise_for_status().headers["location"]
            assert api.patch(url, json={"title": f"{seed}/{step}"}).status_code in {200, 404}
            if rng.random() < DELETE_PROBABILITY:
                assert api.delete(url).status_code in {204, 404}

    def apply_next_page():
        """Its only state is `mirror` and `cursor`, as for a consumer that has restarted."""
        page = api.get_json("/events", cursor=cursor, limit=7, wait=0.2)
        for video_id in {event["video_id"] for event in page["items"]} - {None}:
            mirror.pop(video_id, None)
            mirror.update((video["id"], video) for video in api.iterate_videos(id=video_id))
        return page["next_cursor"]

    with ThreadPoolExecutor(WRITER_COUNT) as pool:
        writers = [pool.submit(make_random_changes, seed) for seed in range(WRITER_COUNT)]
        while not all(writer.done() for writer in writers):
            cursor = apply_next_page()
    for writer in writers:
        writer.result()
    api.wait_until_idle()
    while cursor != (next_cursor := apply_next_page()):
        cursor = next_cursor

    assert mirror == {video["id"]: video for video in api.iterate_videos()}
    assert mirror
    stats, videos = api.get_json("/stats"), list(api.iterate_videos(include="category"))
    assert +Counter(stats["videos"]) == Counter(video["status"] for video in videos)
    assert stats["errors"] == Counter(video["error"]["code"] for video in videos if video["error"])
    categories = [video["category"] for video in videos if video["category"]]
    assert stats["genres"] == Counter(category["genre"] for category in categories)
    indexed_count = sum(video["shot_count"] is not None for video in videos)
    wait_until(lambda: len(empty_service.list_stored_files()) == len(mirror) + indexed_count)
