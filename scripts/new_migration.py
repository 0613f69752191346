"""Draft a migration from the changes to the tables: new_migration.py REVISION "Its purpose"."""

import sys
import tempfile

from alembic import command

from videotovecs.db.migrations import build_alembic_config, run_migrations
from videotovecs.db.session import Database
from videotovecs.settings import Settings
from videotovecs.standalone.local_servers import run_local_servers

_, revision, purpose = sys.argv
with (
    tempfile.TemporaryDirectory(dir="/tmp") as data_dir,
    run_local_servers(Settings(data_dir=data_dir, database_url=None)) as servers,
    Database.from_settings(servers.settings).engine.begin() as connection,
):
    run_migrations(connection)
    command.revision(build_alembic_config(connection), purpose, autogenerate=True, rev_id=revision)
