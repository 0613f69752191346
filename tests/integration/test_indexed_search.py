"""`/similar` and `/search` on a library that is too large for an exact scan, against brute force.

The features are synthetic, so the query encoders are replaced by vectors of the same distribution.
"""

import io
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image
from sqlalchemy import insert, text

from tests.support.factories import SCENE_DIMENSION
from tests.support.synthetic_library import SyntheticVideo
from videotovecs.algorithms.dffm import BV, COCO_CLASSES, CONVPV_DIMENSION, compute_dffm
from videotovecs.algorithms.distances import (
    DffmMetric,
    SceneMetric,
    compute_mean_vector,
    match_videos,
)
from videotovecs.algorithms.types import Detections, l2_normalize
from videotovecs.db.array_codecs import DFFM_CODEC, SCENE_CODEC
from videotovecs.db.ids import generate_id
from videotovecs.db.models import Features, Keyframe, Video
from videotovecs.db.repositories import keyframe_search, vector_search
from videotovecs.db.repositories.keyframe_search import build_keyframe_rows
from videotovecs.db.states import Status
from videotovecs.services.search.candidate_retrieval import MAX_EXHAUSTIVE_VIDEOS

pytestmark = pytest.mark.slow

VIDEO_COUNT = MAX_EXHAUSTIVE_VIDEOS + 500
TOPIC_COUNT = 12
LATENT_DIMENSION = 24
EXACT_SCAN_LIMIT = 300
"""Replaces the limits of 2,000 and 8,000 videos up to which a filtered set is scanned exactly."""
QUERY_INDEXES = range(0, VIDEO_COUNT, 125)
LIMIT = 10
MIN_RECALL = 0.95
TOLERANCE = 2e-3
"""Features are stored in half precision."""

# Each filter: its parameters, a predicate of (video index, video), and whether it uses HNSW.
FILTERS = {
    "none": ({}, lambda index, video: True, True),
    "broad": ({"metadata": '{"source": 0}'}, lambda index, video: video.source_index == 0, True),
    "broad_by_topic": (
        {"object": COCO_CLASSES[0]},
        lambda index, video: video.dffm[:, BV][:, 0].any(),
        True,
    ),
    "medium": ({"metadata": '{"source": 1}'}, lambda index, video: video.source_index == 1, False),
    "narrow": ({"metadata": '{"hundredth": 7}'}, lambda index, video: index % 100 == 7, False),
    "one_video": ({"metadata": '{"index": 7}'}, lambda index, video: index == 7, False),
    "no_video": ({"metadata": '{"source": -1}'}, lambda index, video: False, False),
}
EXPECTED_INDEXES = {
    "scene": {"mean"},
    "dffm": {"short", "long"},
    "text": {"mean", "signs"},
    "image": {"mean", "signs"},
}
HNSW_SCAN_COUNTS = text(
    "SELECT relname, pg_stat_get_xact_numscans(pg_class.oid) "
    "FROM pg_class JOIN pg_am ON pg_am.oid = relam WHERE amname = 'hnsw'"
)


class Result(NamedTuple):
    video_index: int
    distance: float


def generate_videos(rng):
    """Videos in topics. Like real scene vectors, theirs vary mostly in a few dimensions."""
    basis = rng.normal(size=(LATENT_DIMENSION, SCENE_DIMENSION))
    topic_centers = rng.normal(size=(TOPIC_COUNT, LATENT_DIMENSION))
    crop_basis = rng.random((LATENT_DIMENSION, CONVPV_DIMENSION)) / LATENT_DIMENSION
    for index in range(VIDEO_COUNT):
        topic, keyframe_count = index % TOPIC_COUNT, int(rng.choice([1, 2, 3, 6]))
        latent = topic_centers[topic] + 0.7 * rng.normal(size=LATENT_DIMENSION)
        latent = latent + 0.4 * rng.normal(size=(keyframe_count, LATENT_DIMENSION))
        scene = l2_normalize(
            latent @ basis + rng.normal(size=(keyframe_count, SCENE_DIMENSION))
        ).astype(np.float32)
        dffms = []
        for row in latent:
            object_count = rng.choice(4, p=[0.02, 0.38, 0.3, 0.3])
            classes = rng.choice([topic % 3, 10 + topic, 30 + topic], object_count)
            scores = rng.uniform(0.7, 1, object_count).astype(np.float32)
            detections = Detections(classes, scores, np.zeros((object_count, 4), np.float32))
            dffms.append(
                compute_dffm(detections, np.tile(np.abs(row) @ crop_basis, (object_count, 1)))
            )
        source_index = int(rng.choice(3, p=[0.6, 0.15, 0.25]))
        yield SyntheticVideo(
            scene, np.stack(dffms), np.arange(keyframe_count, dtype=np.float32), source_index
        )


def insert_videos(uow, videos):
    """Insert in bulk, since indexing each video would take minutes. Return the video ids."""
    profile_id, session = uow.collection.profile.id, uow._session
    video_rows, feature_rows, keyframe_rows = [], [], []
    for index, video in enumerate(videos):
        pk, keyframe_count = index + 1, len(video.scene)
        metadata = {"source": video.source_index, "hundredth": index % 100, "index": index}
        class_indexes = np.flatnonzero(video.dffm[:, BV].any(axis=0))
        video_rows.append(
            {
                "pk": pk,
                "id": generate_id("video"),
                "external_id": str(index),
                "status": Status.READY,
                "user_metadata": metadata,
                "size_bytes": 1,
                "duration_s": keyframe_count,
                "shot_count": keyframe_count,
            }
        )
        feature_rows.append(
            {
                "pk": pk,
                "video_pk": pk,
                "profile_id": profile_id,
                "mean_scene": compute_mean_vector(video.scene),
                "mean_dffm": DFFM_CODEC.encode(video.dffm.mean(axis=0)),
                "objects": [COCO_CLASSES[class_index] for class_index in class_indexes],
                "times": video.time_s.tolist(),
                "scene": SCENE_CODEC.encode(video.scene),
                "dffm": DFFM_CODEC.encode(video.dffm),
                "shots": [[start_s, start_s + 1] for start_s in video.time_s.tolist()],
                "detections": [[]] * keyframe_count,
                "fingerprints": b"",
                "images_key": "unused",
                "image_ends": [0] * keyframe_count,
                "thumbnail_index": 0,
                "started_at": datetime.now(UTC),
            }
        )
        keyframe_rows += [
            row | {"features_pk": pk, "profile_id": profile_id}
            for row in build_keyframe_rows(video.scene, video.dffm)
        ]
    for model, rows in ((Video, video_rows), (Features, feature_rows), (Keyframe, keyframe_rows)):
        session.execute(insert(model), [row | {"collection_pk": uow.collection_pk} for row in rows])
    return [row["id"] for row in video_rows]


@pytest.fixture(scope="module")
def dataset(servers):
    videos = list(generate_videos(np.random.default_rng(0)))

    @cache
    def compute_exact_distances(metric_name, query_index):
        metric = SceneMetric() if metric_name == "scene" else DffmMetric()
        vectors = [getattr(video, metric_name) for video in videos]
        query = vectors[query_index]
        distances = np.array([match_videos(metric, query, other).distance for other in vectors])
        distances[query_index] = np.inf
        return distances

    with servers.run_service(workers=False) as service:
        with service.context.database.write(idle_timeout=False) as uow:
            video_ids = insert_videos(uow, videos)
        service.execute_sql("ANALYZE")
        yield SimpleNamespace(
            api=service.api,
            context=service.context,
            videos=videos,
            video_ids=video_ids,
            compute_exact_distances=compute_exact_distances,
        )


@pytest.fixture
def scanned_indexes(dataset, monkeypatch):
    """The name suffixes of the HNSW indexes that requests scanned, from Postgres's statistics."""
    monkeypatch.setattr(vector_search, "MAX_EXACT_SCAN_VIDEOS", EXACT_SCAN_LIMIT)
    monkeypatch.setattr(keyframe_search, "_MAX_EXACT_SCAN_VIDEOS", EXACT_SCAN_LIMIT)
    suffixes, read = set(), dataset.context.database.read

    @contextmanager
    def read_and_record_scans(*arguments):
        with read(*arguments) as uow:
            session = uow._session
            # On tables this small, the planner could prefer sorting all rows to an index scan.
            session.execute(text("SET LOCAL enable_sort = off"))
            initial_counts = set(session.execute(HNSW_SCAN_COUNTS))
            yield uow
            changed_counts = set(session.execute(HNSW_SCAN_COUNTS)) - initial_counts
            suffixes.update(name.rpartition("_")[2] for name, _ in changed_counts)

    monkeypatch.setattr(dataset.context.database, "read", read_and_record_scans)
    return suffixes


def run_similar(dataset, metric_name, query_index, parameters):
    """Return the response's results, and every video's exact distance."""
    path = f"/videos/{dataset.video_ids[query_index]}/similar"
    items = dataset.api.get_json(path, metric=metric_name, **parameters)["items"]
    results = [Result(int(item["video"]["external_id"]), item["distance"]) for item in items]
    return results, dataset.compute_exact_distances(metric_name, query_index)


def run_search(dataset, kind, query_index, parameters, monkeypatch):
    """Like `run_similar`, with negated scores as distances."""
    videos, encoders = dataset.videos, dataset.context.encoders
    noise = l2_normalize(np.random.default_rng(query_index).normal(size=SCENE_DIMENSION))
    noise_weight = 3 if kind == "text" else 0.5  # A text is far from every video.
    query = l2_normalize(videos[query_index].scene[0] + noise_weight * noise).astype(np.float32)
    scores = np.array([(video.scene @ query).max() for video in videos])
    if kind == "text":
        monkeypatch.setattr(encoders, "encode_query", lambda *_: query)
        response = dataset.api.get("/search", params=parameters | {"q": "query"})
        scores = (scores + [l2_normalize(video.scene.mean(axis=0)) @ query for video in videos]) / 2
    else:
        monkeypatch.setattr(encoders, "encode_image", lambda *_: query)
        image = io.BytesIO()
        Image.new("RGB", (64, 64), "gray").save(image, "PNG")
        files = {"file": ("query.png", image.getvalue())}
        response = dataset.api.post("/search", params=parameters, files=files)
    items = response.raise_for_status().json()["items"]
    return [Result(int(item["video"]["external_id"]), -item["score"]) for item in items], -scores


@pytest.mark.parametrize("filter_name", FILTERS)
@pytest.mark.parametrize("kind", EXPECTED_INDEXES)
def test_results_match_brute_force(dataset, scanned_indexes, monkeypatch, kind, filter_name):
    parameters, predicate, uses_hnsw = FILTERS[filter_name]
    parameters = parameters | {"limit": LIMIT}
    in_scope = np.array([predicate(index, video) for index, video in enumerate(dataset.videos)])
    assert (in_scope.sum() > EXACT_SCAN_LIMIT) == uses_hnsw
    hits = []
    for query_index in QUERY_INDEXES:
        if kind in {"scene", "dffm"}:
            results, exact = run_similar(dataset, kind, query_index, parameters)
        else:
            results, exact = run_search(dataset, kind, query_index, parameters, monkeypatch)
        expected = np.sort(exact[in_scope & np.isfinite(exact)])[:LIMIT]
        indexes = [result.video_index for result in results]
        distances = [result.distance for result in results]
        assert len(indexes) == len(set(indexes)) == len(expected)
        assert in_scope[indexes].all()
        assert distances == sorted(distances)
        assert distances == pytest.approx(exact[indexes], abs=TOLERANCE)
        # By distance and not by id, since videos can tie.
        hits += [exact[index] <= expected[-1] + 1e-4 for index in indexes]

    assert scanned_indexes == (EXPECTED_INDEXES[kind] if uses_hnsw else set())
    is_exhaustive = in_scope.sum() <= 2 * LIMIT
    assert sum(hits) >= len(hits) * (1 if is_exhaustive else MIN_RECALL)
