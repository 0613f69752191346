"""Create the library"""

import pgvector.sqlalchemy
import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None

# For each table, the (kind, name) pairs that one of its rows counts towards.
TALLIED = {
    "videos": "VALUES ('status', status), ('error', error_code), ('genre', effective_genre)",
    "features": "SELECT 'object ' || profile_id, unnest(objects)",
    "memberships": "VALUES ('cluster', cluster_id)",
}
TALLY = """
CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO tallies (kind, name, count) SELECT kind, name, sum(n) FROM ({changes}) AS changes
    WHERE name IS NOT NULL GROUP BY kind, name HAVING sum(n) <> 0
    ON CONFLICT (kind, name) DO UPDATE SET count = tallies.count + excluded.count;
    RETURN NULL;
END $$
"""
CHANGE = "SELECT pair.*, {sign} AS n FROM {side}_rows, LATERAL ({pairs}) AS pair (kind, name)"
SIGNS = {"insert": {"new": 1}, "update": {"new": 1, "old": -1}, "delete": {"old": -1}}


def upgrade() -> None:
    op.execute("CREATE EXTENSION IF NOT EXISTS vector")
    op.create_table(
        "classifiers",
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("chosen_method", sa.Text(), nullable=True),
        sa.Column("activate", sa.Boolean(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=True),
        sa.Column("report", postgresql.JSONB(none_as_null=True), nullable=True),
        sa.Column("model", sa.LargeBinary(), nullable=True),
        sa.Column("pk", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("error_code", sa.Text(), nullable=True),
        sa.Column("error_detail", sa.Text(), nullable=True),
        sa.Column("automatic", sa.Boolean(), nullable=False),
        sa.Column("profile_id", sa.Text(), nullable=True),
        sa.Column("video_count", sa.BigInteger(), nullable=True),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("pk"),
        sa.UniqueConstraint("id"),
    )
    op.create_table(
        "clusterings",
        sa.Column("metric", sa.Text(), nullable=False),
        sa.Column("wanted_k", sa.BigInteger(), nullable=True),
        sa.Column("k", sa.BigInteger(), nullable=True),
        sa.Column("pk", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("error_code", sa.Text(), nullable=True),
        sa.Column("error_detail", sa.Text(), nullable=True),
        sa.Column("automatic", sa.Boolean(), nullable=False),
        sa.Column("profile_id", sa.Text(), nullable=True),
        sa.Column("video_count", sa.BigInteger(), nullable=True),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("pk"),
        sa.UniqueConstraint("id"),
    )
    op.create_table(
        "clusters",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("centre", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "counters",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", "label"),
    )
    op.create_table(
        "events",
        sa.Column("pk", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("video_id", sa.Text(), nullable=True),
        sa.Column("external_id", sa.Text(), nullable=True),
        sa.Column(
            "at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("pk"),
    )
    op.create_table(
        "genres",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=True),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("name"),
    )
    op.create_table(
        "labels",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "trash",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("after", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("queues", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "state",
        sa.Column("pk", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("profile", postgresql.JSONB(none_as_null=True), nullable=False),
        sa.Column("next_profile", postgresql.JSONB(none_as_null=True), nullable=True),
        sa.Column("genre_classifier_id", sa.Text(), nullable=True),
        sa.Column("label_classifier_id", sa.Text(), nullable=True),
        sa.Column("clustering_id", sa.Text(), nullable=True),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("secret", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["clustering_id"],
            ["clusterings.id"],
        ),
        sa.ForeignKeyConstraint(
            ["genre_classifier_id"],
            ["classifiers.id"],
        ),
        sa.ForeignKeyConstraint(
            ["label_classifier_id"],
            ["classifiers.id"],
        ),
        sa.PrimaryKeyConstraint("pk"),
    )
    op.create_table(
        "videos",
        sa.Column("pk", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("external_id", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("progress", sa.Double(), nullable=False),
        sa.Column("error_code", sa.Text(), nullable=True),
        sa.Column("error_detail", sa.Text(), nullable=True),
        sa.Column("warnings", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("title", sa.Text(), nullable=True),
        sa.Column("genre", sa.Text(), nullable=True),
        sa.Column("labels", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("metadata", postgresql.JSONB(none_as_null=True), nullable=False),
        sa.Column("predicted_genre", sa.Text(), nullable=True),
        sa.Column("predicted_labels", postgresql.ARRAY(sa.Text()), nullable=True),
        sa.Column("confidence", sa.Double(), nullable=True),
        sa.Column("predicted_revision", sa.BigInteger(), nullable=True),
        sa.Column(
            "effective_genre",
            sa.Text(),
            sa.Computed("COALESCE(genre, predicted_genre)", persisted=True),
        ),
        sa.Column(
            "effective_labels",
            postgresql.ARRAY(sa.Text()),
            sa.Computed("COALESCE(NULLIF(labels, '{}'::text[]), predicted_labels)", persisted=True),
        ),
        sa.Column("filename", sa.Text(), nullable=True),
        sa.Column("sha256", sa.Text(), nullable=True),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("storage_key", sa.Text(), nullable=True),
        sa.Column("source_url", sa.Text(), nullable=True),
        sa.Column("source_version", sa.Text(), nullable=True),
        sa.Column("replaced", postgresql.JSONB(none_as_null=True), nullable=True),
        sa.Column("content_type", sa.Text(), nullable=True),
        sa.Column("duration_s", sa.Double(), nullable=True),
        sa.Column("width", sa.BigInteger(), nullable=True),
        sa.Column("height", sa.BigInteger(), nullable=True),
        sa.Column("shot_count", sa.BigInteger(), nullable=True),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.Column(
            "updated_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.ForeignKeyConstraint(["genre"], ["genres.name"], onupdate="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sa.UniqueConstraint("external_id"),
        sa.UniqueConstraint("id"),
    )
    op.create_index("ix_videos_genre", "videos", ["genre", "pk"])
    op.create_index("ix_videos_effective_genre", "videos", ["effective_genre", "pk"])
    op.create_index(
        "ix_videos_effective_labels", "videos", ["effective_labels"], postgresql_using="gin"
    )
    op.create_index(
        "ix_videos_review",
        "videos",
        ["confidence", "pk"],
        postgresql_where=sa.text("genre IS NULL"),
    )
    op.create_index("ix_videos_metadata", "videos", ["metadata"], postgresql_using="gin")
    op.create_index(op.f("ix_videos_sha256"), "videos", ["sha256"])
    op.create_index(op.f("ix_videos_shot_count"), "videos", ["shot_count"])
    op.create_index("ix_videos_source_url", "videos", ["source_url"], postgresql_using="hash")
    op.create_index("ix_videos_status", "videos", ["status", "pk"])
    op.create_table(
        "features",
        sa.Column("pk", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("video_pk", sa.BigInteger(), nullable=False),
        sa.Column("profile_id", sa.Text(), nullable=False),
        sa.Column("mean_scene", pgvector.sqlalchemy.HALFVEC(dim=768), nullable=False),
        sa.Column("mean_dffm", sa.LargeBinary(), nullable=False),
        sa.Column("objects", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("times", postgresql.ARRAY(sa.Double()), nullable=False),
        sa.Column("scene", sa.LargeBinary(), nullable=False),
        sa.Column("dffm", sa.LargeBinary(), nullable=False),
        sa.Column("shots", postgresql.JSONB(none_as_null=True), nullable=False),
        sa.Column("detections", postgresql.JSONB(none_as_null=True), nullable=False),
        sa.Column("fingerprints", sa.LargeBinary(), nullable=False),
        sa.Column("images_key", sa.Text(), nullable=False),
        sa.Column("image_ends", postgresql.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("thumbnail", sa.BigInteger(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.ForeignKeyConstraint(["video_pk"], ["videos.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sa.UniqueConstraint("video_pk", "profile_id"),
    )
    op.create_index(
        "ix_features_mean_scene",
        "features",
        ["mean_scene"],
        postgresql_using="hnsw",
        postgresql_ops={"mean_scene": "halfvec_ip_ops"},
        postgresql_with={"ef_construction": 64},
    )
    op.create_index("ix_features_objects", "features", ["objects"], postgresql_using="gin")
    op.create_table(
        "jobs",
        sa.Column("pk", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("video_pk", sa.BigInteger(), nullable=True),
        sa.Column("reindex", sa.Boolean(), nullable=False),
        sa.Column("bulky", sa.Boolean(), nullable=False),
        sa.Column("attempt", sa.BigInteger(), nullable=False),
        sa.Column("crashes", sa.BigInteger(), nullable=False),
        sa.Column("worker_id", sa.Text(), nullable=True),
        sa.Column("lease_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column(
            "not_before",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.ForeignKeyConstraint(["video_pk"], ["videos.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sa.UniqueConstraint("video_pk"),
    )
    op.create_index(
        "ix_jobs_running",
        "jobs",
        ["worker_id"],
        postgresql_where=sa.text("worker_id IS NOT NULL"),
    )
    op.create_index(
        "ix_jobs_waiting",
        "jobs",
        ["queue", "pk"],
        postgresql_where=sa.text("worker_id IS NULL"),
    )
    op.create_table(
        "memberships",
        sa.Column("video_pk", sa.BigInteger(), nullable=False),
        sa.Column("cluster_id", sa.Text(), nullable=False),
        sa.Column("distance", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["video_pk"], ["videos.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("video_pk"),
    )
    op.create_index(
        "ix_memberships_cluster",
        "memberships",
        ["cluster_id", "distance", "video_pk"],
    )
    op.create_table(
        "keyframes",
        sa.Column("features_pk", sa.BigInteger(), nullable=False),
        sa.Column("index", sa.BigInteger(), nullable=False),
        sa.Column("scene_signs", pgvector.sqlalchemy.BIT(length=768), nullable=False),
        sa.Column("sketch", pgvector.sqlalchemy.HALFVEC(dim=208), nullable=True),
        sa.Column("total", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["features_pk"],
            ["features.pk"],
            ondelete="CASCADE",
            initially="DEFERRED",
            deferrable=True,
        ),
        sa.PrimaryKeyConstraint("features_pk", "index"),
    )
    op.create_index(
        "ix_keyframes_empty",
        "keyframes",
        ["total"],
        postgresql_where=sa.text("sketch IS NULL"),
    )
    op.create_index(
        "ix_keyframes_long",
        "keyframes",
        ["sketch"],
        postgresql_using="hnsw",
        postgresql_ops={"sketch": "halfvec_l2_ops"},
        postgresql_with={"ef_construction": 40},
        postgresql_where=sa.text("total > 2"),
    )
    op.create_index(
        "ix_keyframes_scene_signs",
        "keyframes",
        ["scene_signs"],
        postgresql_using="hnsw",
        postgresql_ops={"scene_signs": "bit_hamming_ops"},
        postgresql_with={"ef_construction": 40},
    )
    op.create_index(
        "ix_keyframes_short",
        "keyframes",
        ["sketch"],
        postgresql_using="hnsw",
        postgresql_ops={"sketch": "halfvec_l2_ops"},
        postgresql_with={"ef_construction": 40},
        postgresql_where=sa.text("total <= 2"),
    )
    # Mean vectors stay in their rows, where scans are quick. Scene vectors do not compress.
    op.execute("ALTER TABLE features ALTER mean_scene SET STORAGE PLAIN")
    op.execute("ALTER TABLE features ALTER scene SET STORAGE EXTERNAL")
    create_tallies()


def create_tallies() -> None:
    op.create_table(
        "tallies",
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("kind", "name"),
    )
    for table, pairs in TALLIED.items():
        for event, signs in SIGNS.items():
            name = f"tally_{table}_{event}"
            changes = (CHANGE.format(sign=signs[side], side=side, pairs=pairs) for side in signs)
            rows = " ".join(f"{side} TABLE {side}_rows" for side in signs)
            op.execute(TALLY.format(name=name, changes=" UNION ALL ".join(changes)))
            op.execute(
                f"CREATE TRIGGER {name} AFTER {event} ON {table} REFERENCING {rows} "
                f"EXECUTE FUNCTION {name}()"
            )
