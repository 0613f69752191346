"""Alembic's entry point. `videotovecs.db.migrations` supplies the connection."""

from alembic import context

from videotovecs.db.models import Base
from videotovecs.db.repositories.vector_indexes import VECTOR_INDEX_PREFIX


def _is_declared(name: str | None, *_: object) -> bool:
    """Vector indexes are created at run time, so comparisons with the models ignore them."""
    return not (name or "").startswith(VECTOR_INDEX_PREFIX)


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    include_name=_is_declared,
)
with context.begin_transaction():
    context.run_migrations()
