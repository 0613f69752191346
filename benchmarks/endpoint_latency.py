"""Start-up, and every endpoint, page and command, on a synthetic library.

Usage: python -m benchmarks.endpoint_latency COUNT [--only reads,writes,commands,backup] [--seed 0]

A tenth of the videos get a genre and labels, so most responses depend on predictions.
"""

import argparse
import io
import tempfile
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
from PIL import Image

from benchmarks import read_requests
from benchmarks.bulk_loader import ensure_library, prewarm_cache
from benchmarks.measurement import (
    LEARNING_TIMEOUT_S,
    describe_machine,
    format_latency,
    get_peak_memory_gb,
    time_call,
)
from tests.support.processes import CHILD_PROCESS_PATTERNS, create_temporary_directory, run_command
from tests.support.service_harness import ServeProcess
from tests.support.synthetic_frames import generate_background
from tests.support.video_fixtures import create_unique_video

SAMPLE_COUNT = 61
IMAGE_COUNT = 21
"""Each count includes one request that warms up, and is not reported."""


def print_durations(name, durations_s):
    summary = format_latency(durations_s) if len(durations_s) > 1 else f"{durations_s[0]:.2f} s"
    print(f"{name}: {summary}", flush=True)


def build_label_csv(service, video_count):
    step, genre_count = 10 if video_count >= 100 else 1, min(video_count // 3, 20)
    rows = service.execute_sql(f"""
        SELECT id, name, CASE pk / 10 % 2 WHEN 1 THEN 'odd' ELSE 'even' END FROM videos, genres
        WHERE pk % {step} = 0 AND position = (metadata->'source')::int % {genre_count} ORDER BY pk
    """)
    return "\n".join(map(",".join, [("id", "genre", "labels"), *rows]))


def label_and_cluster(service, video_count):
    """Import the CSV, unless the library has exactly its genres from an earlier run."""
    api, label_csv = service.api, build_label_csv(service, video_count)
    row_count = label_csv.count("\n")
    if service.execute_sql("SELECT count(genre) FROM videos") != [(row_count,)]:
        service.execute_sql("UPDATE videos SET genre = NULL, labels = '{}' WHERE genre IS NOT NULL")
        response, duration_s = time_call(api.post, "/labels", content=label_csv)
        assert response.json()["updated"] == row_count, response.text
        print_durations(f"POST /labels, {row_count} rows", [duration_s])
        training = time_call(api.wait_until_idle, LEARNING_TIMEOUT_S)
        print_durations("The training that follows", [training.duration_s])
    if not api.get_json("/clusters")["items"]:
        api.post("/clusterings", params={"wait": LEARNING_TIMEOUT_S}).raise_for_status()
    api.wait_until_idle(LEARNING_TIMEOUT_S)


def draw_samples(service, video_count, seed, sample_count=SAMPLE_COUNT):
    """Return random videos, each with values for the other placeholders of `read_requests`."""
    api, rng = service.api, np.random.default_rng(seed)
    clusters, genres = api.get_json("/clusters")["items"], sorted(api.get_json("/stats")["genres"])
    [(clustering_id,)] = service.execute_sql("SELECT id FROM clusterings ORDER BY pk DESC LIMIT 1")
    classifier_id = api.get_json("/classifiers")["items"][0]["id"]
    texts = read_requests.QUERY_TEXTS
    return [
        api.get_json("/videos", external_id=number)["items"][0]
        | {
            "cluster": clusters[number % len(clusters)]["id"],
            "a_genre": genres[index % len(genres)],
            "classifier": classifier_id,
            "clustering": clustering_id,
            "text": f"{texts[index % len(texts)]}, take {index}",
            "fifty_ids": urlencode(
                {"external_id": rng.integers(video_count, size=50).tolist()}, True
            ),
        }
        for index, number in enumerate(rng.integers(video_count, size=sample_count).tolist())
    ]


def measure_image_search(api):
    for path in ("/search", "/ui/search"):
        durations_s = []
        for seed in range(IMAGE_COUNT):
            file = io.BytesIO()
            Image.fromarray(generate_background(seed)).save(file, "JPEG")
            response, duration_s = time_call(api.post, path, content=file.getvalue())
            response.raise_for_status()
            durations_s.append(duration_s)
        print_durations(f"POST {path}", durations_s[1:])


def measure_writes(service, samples, work_directory):
    api = service.api

    def send_requests(method, template, requests):
        calls = [
            time_call(api.request, method, template.format(**sample), **body)
            for sample, body in requests
        ]
        print_durations(f"{method} {template}", [call.duration_s for call in calls])
        responses = [call.result.raise_for_status() for call in calls]
        api.wait_until_idle(LEARNING_TIMEOUT_S)
        return responses

    videos = []
    for path in ("/videos", "/videos?wait=600"):
        uploads = [
            ({}, {"content": create_unique_video(work_directory).read_bytes()}) for _ in range(5)
        ]
        videos += [response.json() for response in send_requests("POST", path, uploads)]
    read_requests.report_latency(
        service, (*read_requests.MEDIA_PATHS, "/videos/{id}/file"), videos * 3
    )
    title_edits = [(sample, {"json": {"title": sample["text"]}}) for sample in samples]
    send_requests("PATCH", "/videos/{id}", title_edits)
    send_requests("POST", "/videos/{id}/reprocess", [(video, {}) for video in videos[:3]])
    send_requests("DELETE", "/videos/{id}", [(video, {}) for video in videos])
    send_requests("POST", "/videos/reprocess", [({}, {"json": {"status": "failed"}})])
    send_requests("POST", "/reindex", [({}, {})])
    send_requests("PUT", "/genres", [({}, {"json": api.get_json("/genres")})])
    send_requests("POST", "/classifiers/{classifier}/activate", [(samples[0], {})])


def measure_command(service, *arguments, repeat_count=3):
    calls = [
        time_call(service.run_cli, *arguments, data_dir=service.data_dir)
        for _ in range(repeat_count)
    ]
    assert not any(call.result.returncode for call in calls), calls[-1]
    print_durations(f"videotovecs {arguments[0]}", [call.duration_s for call in calls])


def measure_commands(service, sample, work_directory):
    measure_command(service, "--help")
    measure_command(service, "add", path := create_unique_video(work_directory), repeat_count=1)
    for arguments in (
        ("add", path),
        ("similar", sample["id"]),
        ("category", path),
        ("search", sample["text"]),
        ("reindex",),
        ("doctor",),
        ("heartbeat",),
        ("fetch",),
    ):
        measure_command(service, *arguments)
    measure_command(service, "evaluate", repeat_count=1)
    service.api.delete(f"/videos/{service.api.upload_video(path).json()['id']}").raise_for_status()
    service.api.wait_until_idle(LEARNING_TIMEOUT_S)


def measure_backup(service):
    with create_temporary_directory() as directory:
        path = directory / "backup.zip"
        measure_command(service, "backup", path, repeat_count=1)
        print(f"The backup has {path.stat().st_size / 1e6:.1f} MB")
        process, duration_s = time_call(run_command, "restore", path, data_dir=directory / "new")
        assert process.returncode == 0, process.stderr
        print_durations("videotovecs restore", [duration_s])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video_count", type=int)
    parser.add_argument("--only", default="reads,writes,commands,backup")
    parser.add_argument("--seed", type=int, default=0, help="Selects the query videos.")
    arguments = parser.parse_args()
    video_count, sections = arguments.video_count, arguments.only.split(",")
    print(f"{describe_machine()}; {video_count} videos")
    with ExitStack() as stack:
        service, startup_s = time_call(
            stack.enter_context, ServeProcess(ensure_library(video_count))
        )
        print_durations("videotovecs serve, until ready", [startup_s])
        work_directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        label_and_cluster(service, video_count)
        prewarm_cache(service)
        samples = draw_samples(service, video_count, arguments.seed)
        if "reads" in sections:
            paths = read_requests.VIDEO_PATHS + read_requests.LIBRARY_PATHS
            read_requests.report_latency(service, paths, samples)
            measure_image_search(service.api)
        if "writes" in sections:
            measure_writes(service, samples, work_directory)
        if "commands" in sections:
            measure_commands(service, samples[0], work_directory)
        if "backup" in sections:
            measure_backup(service)
        api_process = service.process.find_child(CHILD_PROCESS_PATTERNS["api"])
        print(f"The API's peak memory: {get_peak_memory_gb(api_process):.2f} GB")
        print_durations("Stopping", [time_call(stack.close).duration_s])


if __name__ == "__main__":
    main()
