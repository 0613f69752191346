"""Index in-place sources by size and name, to recognize one that has moved"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    is_source = sa.text("source_url IS NOT NULL")
    columns = ["size_bytes", "filename"]
    op.create_index("ix_videos_source_file", "videos", columns, postgresql_where=is_source)
