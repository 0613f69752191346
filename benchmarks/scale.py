"""Latency and recall over HTTP on a large library, against brute force in the same run.

Usage: python -m benchmarks.scale COUNT [--only learning,scene,dffm,search]
"""

import argparse
import json

import numpy as np

from benchmarks.brute_force import BruteForce
from benchmarks.bulk_loader import SEED, ensure_library, prewarm_cache
from benchmarks.measurement import (
    FEATURES_PATH,
    LEARNING_TIMEOUT_S,
    describe_machine,
    format_latency,
    get_peak_memory_gb,
    time_call,
)
from benchmarks.read_requests import QUERY_TEXTS
from tests.support.service_harness import ServeProcess
from tests.support.synthetic_library import generate_videos
from videotovecs.algorithms.distances import compute_mean_vector
from videotovecs.db.array_codecs import SCENE_CODEC
from videotovecs.inference.registry import SIGLIP
from videotovecs.services.search.query_encoders import QueryEncoders
from videotovecs.settings import Settings


def get_video_id(api, number):
    return api.get_json("/videos", external_id=number)["items"][0]["id"]


def compute_recall(items, distances, allowed):
    """A result counts if it is as near as the true tenth, so that ties are fair."""
    best = np.sort(distances[allowed])[:10]
    numbers = [int(item["video"]["external_id"]) for item in items]
    assert len(items) == len(best), "The page is not full."
    assert allowed[numbers].all()
    np.testing.assert_allclose([i["distance"] for i in items], distances[numbers], 5e-3, 2e-2)
    return (distances[numbers] <= best[-1] + 1e-5).mean()


def measure_similar(api, videos, metric, queries):
    frames = [getattr(video, metric) for video in videos]
    brute, numbers = BruteForce(frames, metric), np.arange(len(videos))
    true_distances, brute_s = zip(
        *(time_call(brute.compute_distances, frames[query]) for query in queries), strict=True
    )
    print(f"Brute force, {metric}: {format_latency(brute_s)}")
    kinds = {
        "no filter": ({}, 1),
        "1%": ({"hundredth": 7}, 100),
        "0.01%": ({"ten_thousandth": 7}, 10**4),
    }
    ids = [get_video_id(api, query) for query in queries]
    for name, (metadata, step) in kinds.items():
        params = {"metric": metric} | ({"metadata": json.dumps(metadata)} if metadata else {})
        responses, durations_s = zip(
            *(time_call(api.get_json, f"/videos/{i}/similar", **params) for i in ids), strict=True
        )
        recalls = [
            compute_recall(
                response["items"], distances, (numbers % step == 7 % step) & (numbers != query)
            )
            for response, distances, query in zip(responses, true_distances, queries, strict=True)
            if len(videos) > step
        ]
        print(
            f"/similar, {metric}, {name}: {format_latency(durations_s)}, "
            f"recall@10 {np.mean(recalls or [np.nan]):.3f}, "
            f"{sum(brute_s) / sum(durations_s):.0f} times brute force",
            flush=True,
        )
    long_number = int(np.abs([len(each) - 1000 for each in frames]).argmin())
    duration_s = time_call(
        api.get_json, f"/videos/{get_video_id(api, long_number)}/similar", metric=metric
    ).duration_s
    print(
        f"/similar, {metric}, {len(frames[long_number])} keyframes: {duration_s * 1000:.0f} ms",
        flush=True,
    )


def measure_search(api, videos):
    """Recall of a text's ten best videos."""
    encoders, recalls = QueryEncoders(Settings()), []
    frames = np.concatenate([video.scene for video in videos])
    starts = np.cumsum([0, *(len(video.scene) for video in videos[:-1])])
    means = np.stack([compute_mean_vector(video.scene) for video in videos])
    for text in QUERY_TEXTS:
        query = encoders.encode_query(SIGLIP, text)
        scores = (np.maximum.reduceat(frames @ query, starts) + means @ query) / 2
        numbers = [
            int(item["video"]["external_id"]) for item in api.get_json("/search", q=text)["items"]
        ]
        recalls.append(np.mean(scores[numbers] >= np.sort(scores)[-10]))
    print(f"/search: recall@10 {np.mean(recalls):.3f}", flush=True)


def measure_learning(service, video_count):
    api, learner = service.api, service.process.find_child("learning")

    def measure_run(path, body):
        response, duration_s = time_call(
            api.post,
            path,
            params={"wait": LEARNING_TIMEOUT_S},
            json=body,
            timeout=LEARNING_TIMEOUT_S + 60,
        )
        assert response.json()["status"] == "ready", response.json()
        print(
            f"POST {path} {body}: {duration_s:.0f} s, peak {get_peak_memory_gb(learner):.1f} GB",
            flush=True,
        )

    # Each video takes one of the listed genres, by the real video that it is made from.
    genre = "SELECT name FROM genres WHERE position = (metadata->'source')::int % 20"
    service.execute_sql(f"UPDATE videos SET genre = ({genre}) WHERE genre IS NULL AND pk % 10 > 0")
    measure_run("/classifiers", {"method": "linear"})
    duration_s = time_call(api.wait_until_idle, LEARNING_TIMEOUT_S).duration_s
    print(f"Then predictions for {video_count} videos: {duration_s:.0f} s")
    measure_run("/clusterings", {})
    api.wait_until_idle(LEARNING_TIMEOUT_S)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video_count", type=int)
    parser.add_argument("--queries", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="Chooses the query videos.")
    parser.add_argument("--only", default="learning,scene,dffm,search")
    parser.add_argument("--cold", action="store_true", help="Do not load Postgres's cache first.")
    arguments = parser.parse_args()
    video_count, sections = arguments.video_count, arguments.only.split(",")
    queries = (
        np.random.default_rng(arguments.seed).choice(video_count, arguments.queries, False).tolist()
    )
    print(f"{describe_machine()}; {video_count} videos")
    with ServeProcess(ensure_library(video_count)) as service:
        if "learning" in sections:
            measure_learning(service, video_count)
        if not arguments.cold:
            prewarm_cache(service)
        if metrics := [metric for metric in ("scene", "dffm", "search") if metric in sections]:
            videos = list(generate_videos(FEATURES_PATH, video_count, SEED))
            for video in videos:
                video.scene[:] = SCENE_CODEC.decode(
                    SCENE_CODEC.encode(video.scene), len(video.scene)
                )
            for metric in metrics:
                if metric == "search":
                    measure_search(service.api, videos)
                else:
                    measure_similar(service.api, videos, metric, queries)
        peak_gb = get_peak_memory_gb(service.process.find_child("videotovecs.cli"))
        print(f"The API's peak memory: {peak_gb:.2f} GB")


if __name__ == "__main__":
    main()
