from alembic import command

from videotovecs.db.migrations import build_alembic_config, require_current_schema


def test_the_migrations_build_the_tables_that_the_models_declare(context):
    with context.database.engine.begin() as connection:
        command.check(build_alembic_config(connection))  # It raises on any difference.
    require_current_schema(context.database)
