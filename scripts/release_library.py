"""Create the upgrade test's fixtures with a release: a data directory, a backup, its responses.

    python -m scripts.release_library RELEASE/.venv/bin/videotovecs tests/releases/VERSION

Run it once per release. The fixtures of an earlier release are never regenerated.
"""

import argparse
import json
import lzma
import os
import subprocess
import tarfile
from pathlib import Path

import cv2
import numpy as np

from tests.support.processes import (
    CHILD_PROCESS_PATTERNS,
    build_environment,
    create_temporary_directory,
)
from tests.support.releases import responses
from tests.support.service_harness import ServeProcess
from tests.support.synthetic_frames import FPS, FRAME_SIZE, generate_background
from tests.support.video_writer import write_video

VIDEO_COUNT = 24
"""Above 20, indexing the queued video is less than the 5% growth that starts a new clustering."""
LABELED_COUNT = 18
GENRES = ("Clocks", "Straße", "Signals")
LABELS = (["indoor", "time"], ["outdoor", "größe"], ["outdoor", "light"])
INACTIVE_CLASSIFIERS = [
    *(("genre", m) for m in ("mixture_of_experts", "visual_words", "netvlad", "random_forest")),
    ("labels", "classifier_chain"),
]
WHITE, BLACK = (245, 245, 245), (20, 20, 20)


def get_point(center, radius, turns):
    angle = 2 * np.pi * turns
    return int(center[0] + radius * np.sin(angle)), int(center[1] - radius * np.cos(angle))


def draw_clock(image, center, radius):
    cv2.circle(image, center, radius, WHITE, -1, cv2.LINE_AA)
    cv2.circle(image, center, radius, BLACK, 4, cv2.LINE_AA)
    for hour in range(1, 13):
        x, y = get_point(center, 0.78 * radius, hour / 12)
        cv2.putText(image, str(hour), (x - 5, y + 4), cv2.FONT_HERSHEY_SIMPLEX, 0.4, BLACK)
    for length, turns in ((0.45, radius / 7), (0.7, radius / 11)):
        cv2.line(image, center, get_point(center, length * radius, turns), BLACK, 3, cv2.LINE_AA)


def draw_stop_sign(image, center, radius):
    x, y = center
    cv2.line(image, center, (x, FRAME_SIZE.height), (120, 120, 120), 8)
    corners = np.array([get_point(center, radius, (n + 0.5) / 8) for n in range(8)])
    cv2.fillPoly(image, [corners], (200, 20, 30), cv2.LINE_AA)
    cv2.polylines(image, [corners], True, WHITE, 3, cv2.LINE_AA)
    cv2.putText(image, "STOP", (x - 42, y + 12), cv2.FONT_HERSHEY_SIMPLEX, 1.2, WHITE, 3)


def draw_traffic_light(image, center, radius):
    (x, y), step = center, radius * 2 // 3
    cv2.line(image, center, (x, FRAME_SIZE.height), BLACK, 8)
    cv2.rectangle(image, (x - radius // 2, y - radius), (x + radius // 2, y + radius), BLACK, -1)
    for offset, color in ((-step, (240, 30, 30)), (0, (240, 190, 20)), (step, (30, 220, 90))):
        cv2.circle(image, (x, y + offset), radius // 4, color, -1, cv2.LINE_AA)


def write_clip(path, seed, shot_count=1, size=None):
    """Each shot shows the object of genre `seed % 3`, so that the detector has output."""
    frames = []
    for shot_index in range(shot_count):
        random = np.random.default_rng([seed, shot_index])
        image = cv2.GaussianBlur(generate_background(100 * seed + shot_index), (0, 0), 4)
        center = int(random.integers(90, 230)), int(random.integers(90, 140))
        draw = (draw_clock, draw_stop_sign, draw_traffic_light)[seed % 3]
        draw(image, center, int(random.integers(58, 80)))
        frames += [image] * round(1.2 * FPS)
    return write_video(path, frames, size, options={"crf": "28"})


def post_and_wait(api, path, **body):
    print("POST", path, body, flush=True)
    result = api.post(path, params={"wait": 600}, json=body).raise_for_status().json()
    assert result["status"] == "ready", result
    return result


def add_videos(api, clip_directory):
    genres = [{"name": "Clocks", "description": "a dial with hands"}, {"name": "unused"}]
    api.put("/genres", json={"items": genres}).raise_for_status()
    for seed in range(VIDEO_COUNT):
        fields = {"external_id": f"cms-{seed}", "title": f"Clip {seed} – 映像"}
        if seed % 4 == 0:
            fields["metadata"] = json.dumps({"channel": "news", "nested": {"seed": [seed]}})
        if seed < LABELED_COUNT:
            fields |= {"genre": GENRES[seed % 3], "labels": LABELS[seed % 3]}
        clip = write_clip(clip_directory / f"{seed}.mp4", seed, {0: 5, 1: 2, 2: 3}.get(seed, 1))
        api.upload_video(clip, wait=0, **fields).raise_for_status()
    api.add_video(write_clip(clip_directory / "copy.mp4", 0, 5, (240, 180)))

    source = write_clip(responses.SOURCE_DIRECTORY / "in place.mp4", 30)
    os.utime(source, (1_700_000_000, 1_700_000_000))  # Whole seconds survive the tar format.
    post_and_wait(api, "/videos", source_url=source.as_uri(), external_id="in-place")

    deleted = api.add_video(write_clip(clip_directory / "deleted.mp4", 31))
    api.delete(f"/videos/{deleted['id']}").raise_for_status()

    # The second one replaces an indexed video, which keeps its file and features.
    for external_id in ("failed", f"cms-{VIDEO_COUNT - 1}"):
        text_file = clip_directory / "text.mp4"
        text_file.write_text(f"{external_id} is not a video.")
        assert api.upload_video(text_file, external_id=external_id).json()["status"] == "failed"
    api.wait_until_idle(600)


def train_models(api):
    for target, method in INACTIVE_CLASSIFIERS:
        post_and_wait(api, "/classifiers", target=target, method=method, activate=False)
    post_and_wait(api, "/classifiers", target="genre", method="ensemble")
    post_and_wait(api, "/clusterings", k=3)
    api.wait_until_idle(600)


def record_library(service, clip_directory):
    """Fill the library, and stop `service` with one video queued. Return the responses."""
    api = service.api
    add_videos(api, clip_directory)
    train_models(api)
    indexed_ids = [video["id"] for video in api.iterate_videos() if video["shot_count"]]
    classifier_predictions = responses.read_classifier_predictions(api, indexed_ids[::4])
    sections = responses.read_responses(api, {video["id"] for video in api.iterate_videos()})
    files = responses.hash_files(api, responses.find_media_urls(sections))

    worker = service.process.find_child(CHILD_PROCESS_PATTERNS["worker"])
    worker.suspend()
    try:
        clip = write_clip(clip_directory / "queued.mp4", 33)
        queued = api.upload_video(clip, wait=0, external_id="queued").raise_for_status().json()
        assert queued["status"] == "queued", queued
        events = responses.read_events(api)
    finally:
        service.process.popen.terminate()
        worker.kill()
    assert service.process.popen.wait(60) == 0, service.process.output
    return {
        "sections": sections,
        "classifier_predictions": classifier_predictions,
        "files": files,
        "events": events,
        "queued_video": queued,
    }


def write_archive(path, **directories):
    def normalize_member(member):
        if member.name.endswith("postmaster.opts"):  # Paths of this machine, rewritten at startup.
            return None
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(path, "w:xz") as archive:
        for name, directory in directories.items():
            archive.add(directory, name, filter=normalize_member)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("executable", type=Path, help="The release's `videotovecs`.")
    parser.add_argument("output_directory", type=Path)
    arguments = parser.parse_args()
    output_directory = arguments.output_directory
    output_directory.mkdir(parents=True, exist_ok=True)
    os.environ.pop("PYTHONPATH", None)  # It could override the release's packages.

    with (
        create_temporary_directory() as directory,
        responses.lock_source_directory() as source_directory,
    ):
        data_directory = directory / "library"
        settings = {"source_roots": source_directory.as_uri(), "training_budget_s": 600}
        service = ServeProcess(data_directory, threads=1, **settings)
        service.executable = str(arguments.executable)
        with service:
            recorded = record_library(service, directory)
        backup = ["backup", output_directory / "backup.zip", "--data-dir", data_directory]
        subprocess.run([arguments.executable, *backup], env=build_environment(), check=True)
        write_archive(output_directory / "library.tar.xz", library=data_directory)
        write_archive(output_directory / "sources.tar.xz", **{".": source_directory})
    (output_directory / "responses.json.xz").write_bytes(
        lzma.compress(json.dumps(recorded).encode())
    )


if __name__ == "__main__":
    main()
