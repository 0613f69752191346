"""Bulk-loads a synthetic library, from the features that benchmarks.retrieval_quality writes.

It writes the schema of release 0.1.0, which every release opens, so two releases can be compared
on the same rows. Video number n has the external id "n", and metadata that selects 1% or 0.01%.
"""

import secrets
import shutil
import struct
from contextlib import closing
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import cache
from itertools import islice

import numpy as np
from alembic import command
from psycopg.types.json import Jsonb

from benchmarks.measurement import CACHE_DIRECTORY, FEATURES_PATH, time_call
from tests.support.service_harness import build_settings, execute_sql
from tests.support.synthetic_fingerprints import generate_fingerprint
from tests.support.synthetic_library import generate_videos
from videotovecs.algorithms.copy_detection.fingerprints import pack_fingerprint
from videotovecs.algorithms.dffm import BV, COCO_CLASSES
from videotovecs.algorithms.distances import compute_mean_vector
from videotovecs.db.array_codecs import DFFM_CODEC, SCENE_CODEC
from videotovecs.db.ids import generate_id
from videotovecs.db.migrations import build_alembic_config
from videotovecs.db.repositories.keyframe_search import build_keyframe_rows
from videotovecs.db.session import Database
from videotovecs.inference.registry import SIGLIP, build_default_profile
from videotovecs.services.bootstrap import migrate_library
from videotovecs.services.taxonomy.default_genres import DEFAULT_GENRES, get_embeddings_file
from videotovecs.standalone.local_servers import run_local_servers

SEED = 0
COPY_BATCH_SIZE = 500
FINGERPRINT_VARIANT_COUNT = 16
"""For each duration. Generating one for each video would take longer than all the rest."""
# Binary COPY takes any column as bytes, if they are in its type's wire format.
COLUMNS = {
    "videos": "pk:int8 id:text external_id:text status:text progress:float8 warnings:text[] "
    "labels:text[] metadata:jsonb filename:text sha256:text size_bytes:int8 duration_s:float8 "
    "shot_count:int8",
    "features": "pk:int8 video_pk:int8 profile_id:text mean_scene:bytea mean_dffm:bytea "
    "objects:text[] times:float8[] scene:bytea dffm:bytea shots:jsonb detections:jsonb "
    "fingerprints:bytea images_key:text image_ends:int8[] thumbnail:int8 started_at:timestamptz",
    "keyframes": "features_pk:int8 index:int8 scene_signs:bytea sketch:bytea total:int8",
}


def encode_halfvec(vector):
    if vector is None:
        return None
    return struct.pack(">hh", len(vector), 0) + vector.astype(">f2").tobytes()


def encode_bits(digits):
    return struct.pack(">i", len(digits)) + int(digits, 2).to_bytes(len(digits) // 8)


@cache
def get_fingerprint(duration_s, seed):
    rng = np.random.default_rng([duration_s, seed])
    return pack_fingerprint(generate_fingerprint(rng, duration_s))


def build_rows(number, video, profile_id):
    pk, keyframe_count, times_s = number + 1, len(video.scene), video.time_s.tolist()
    duration_s = times_s[-1] + 1
    metadata = {"hundredth": number % 100, "ten_thousandth": number % 10_000}
    metadata["source"] = video.source_index
    objects = [COCO_CLASSES[index] for index in np.flatnonzero(video.dffm[:, BV].any(axis=0))]
    fields = (pk, generate_id("video"), str(number), "ready", 1.0, [], [], Jsonb(metadata))
    means = (
        encode_halfvec(compute_mean_vector(video.scene)),
        DFFM_CODEC.encode(video.dffm.mean(axis=0)),
    )
    vectors = (SCENE_CODEC.encode(video.scene), DFFM_CODEC.encode(video.dffm))
    shots = (Jsonb([[start, start + 0.5] for start in times_s]), Jsonb([[]] * keyframe_count))
    fingerprint = get_fingerprint(round(duration_s), number % FINGERPRINT_VARIANT_COUNT)
    files = (fingerprint, "none", [0] * keyframe_count, 0, datetime.now(UTC))
    return {
        "videos": [(*fields, f"{number}.mp4", f"{number:064x}", 1, duration_s, keyframe_count)],
        "features": [(pk, pk, profile_id, *means, objects, times_s, *vectors, *shots, *files)],
        "keyframes": [
            (
                pk,
                row["index"],
                encode_bits(row["scene_signs"]),
                encode_halfvec(row["sketch"]),
                keyframe_count,
            )
            for row in build_keyframe_rows(video.scene, video.dffm)
        ],
    }


def copy_rows(connection, table, rows):
    names, types = zip(*(column.split(":") for column in COLUMNS[table].split()), strict=True)
    statement = f"COPY {table} ({', '.join(names)}) FROM STDIN (FORMAT binary)"
    with connection.cursor().copy(statement) as copy:
        copy.set_types(types)
        for row in rows:
            copy.write_row(row)


def insert_library_state(connection, profile):
    state = (Jsonb(asdict(profile) | {"keyframe_rule": 1}), secrets.token_bytes(32))
    connection.execute(
        "INSERT INTO state (pk, revision, profile, secret) VALUES (1, 0, %s, %s)", state
    )
    vectors = np.load(get_embeddings_file(SIGLIP))
    for position, (name, vector) in enumerate(zip(DEFAULT_GENRES, vectors, strict=True)):
        connection.execute(
            "INSERT INTO genres (key, name, position, vector) VALUES (%s, %s, %s, %s)",
            (name, name, position, SCENE_CODEC.encode(vector)),
        )


def load_videos(connection, video_count, max_keyframes, build_indexes):
    profile = replace(build_default_profile("detr"), scene_revision=SIGLIP.revision)
    insert_library_state(connection, profile)
    query = "SELECT indexname, indexdef FROM pg_indexes WHERE indexdef LIKE '%USING hnsw%'"
    index_definitions = dict(connection.execute(query).fetchall())
    connection.execute(f"DROP INDEX {', '.join(index_definitions)}")
    videos = enumerate(generate_videos(FEATURES_PATH, video_count, SEED, max_keyframes))
    while batch := [build_rows(*item, profile.id) for item in islice(videos, COPY_BATCH_SIZE)]:
        for table in COLUMNS:
            copy_rows(connection, table, (row for rows in batch for row in rows[table]))
    connection.execute("SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL maintenance_work_mem = '3GB'")
    for name, definition in index_definitions.items() if build_indexes else ():
        print(f"{name}: {time_call(connection.execute, definition).duration_s:.0f} s", flush=True)
    for table in ("videos", "features"):
        connection.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'pk'), {video_count})")


def ensure_library(video_count, *, max_keyframes=None, migrate=True):
    """Return the data directory of a cached library. Without `migrate`, 0.1.0 can open it."""
    name = f"synthetic-{video_count}-{max_keyframes or 'all'}-{'current' if migrate else '0.1.0'}"
    data_dir = CACHE_DIRECTORY / name
    if (marker := CACHE_DIRECTORY / f"{name}.complete").exists():
        return data_dir
    shutil.rmtree(data_dir, ignore_errors=True)
    with (
        run_local_servers(build_settings(data_dir=data_dir, broker_url="unused")) as (_, settings),
        closing(Database.from_settings(settings)) as database,
    ):
        with database.engine.begin() as connection:
            command.upgrade(build_alembic_config(connection), "0001")
            driver_connection = connection.connection.driver_connection
            load_videos(driver_connection, video_count, max_keyframes, build_indexes=not migrate)
        if migrate:
            duration_s = time_call(migrate_library, database, settings).duration_s
            print(f"Migrating {video_count} videos: {duration_s:.0f} s", flush=True)
        for statement in ("VACUUM ANALYZE", "CHECKPOINT"):
            execute_sql(settings.database_url, statement)
    marker.touch()
    return data_dir


def prewarm_cache(service):
    """Read the library into Postgres's cache, where it is when it is in use."""
    first_user_oid = 16384
    service.execute_sql("CREATE EXTENSION IF NOT EXISTS pg_prewarm")
    service.execute_sql(
        f"SELECT pg_prewarm(oid) FROM pg_class WHERE relkind ~ '[rit]' AND oid >= {first_user_oid}"
    )
