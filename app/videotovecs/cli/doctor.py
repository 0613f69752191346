"""Checks each dependency of the service. The checks download nothing and start nothing."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import safetensors
from rich.filesize import decimal

from videotovecs.algorithms.feature_profile import Profile
from videotovecs.db.errors import DATABASE_ERRORS
from videotovecs.db.session import Database
from videotovecs.db.states import QueueName
from videotovecs.exceptions import SetupError, summarize_exception
from videotovecs.inference.weights.cache import ModelCache
from videotovecs.services.bootstrap import check_library, get_configured_profile
from videotovecs.services.health import list_live_workers
from videotovecs.services.jobs.broker import BROKER_ERRORS, Broker
from videotovecs.settings import Settings
from videotovecs.storage import s3_permissions
from videotovecs.storage.object_store import ObjectStore, StorageError

_CHECK_ERRORS = (*DATABASE_ERRORS, *BROKER_ERRORS, StorageError, KeyError, ValueError)
"""Kombu raises KeyError or ValueError for a malformed broker URL."""


@dataclass(frozen=True)
class CheckResult:
    """Its field names are the keys of `--json`."""

    name: str
    ok: bool
    detail: str
    """For a failure, the cause and the remedy."""


class Doctor:
    """Each `_check_*` method returns the `detail` of a success, or raises."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._profiles: tuple[Profile, ...] = ()
        """The library's profiles, once the database check has succeeded."""
        self._s3_roots = [root for root in settings.source_roots if root.startswith("s3://")]

    def run_checks(self) -> Iterator[CheckResult]:
        yield _run_check(
            "database", self._check_database, "Start Postgres, or check VIDEOTOVECS_DATABASE_URL."
        )
        yield _run_check(
            "broker", self._check_broker, "Start Valkey, or check VIDEOTOVECS_BROKER_URL."
        )
        yield _run_check(
            "storage", self._check_storage, "Check VIDEOTOVECS_STORAGE_URL and its permissions."
        )
        if self._s3_roots:
            yield _run_check(
                "sources", self._check_sources, "Check VIDEOTOVECS_SOURCE_ROOTS and AWS_*."
            )
        yield _run_check("models", self._check_models, "Check VIDEOTOVECS_CACHE_DIR.")
        yield _run_check("device", self._check_device, "Check VIDEOTOVECS_DEVICE.")
        if self._profiles:
            yield _run_check("workers", self._check_workers, "Check VIDEOTOVECS_DATABASE_URL.")

    def _check_database(self) -> str:
        self._require_url(self._settings.database_url, "VIDEOTOVECS_DATABASE_URL")
        with closing(Database.from_settings(self._settings)) as database:
            self._profiles = check_library(database, self._settings)
        active_profile, *_ = self._profiles
        return f"It is up to date, with the profile {active_profile.id}."

    def _check_broker(self) -> str:
        self._require_url(self._settings.broker_url, "VIDEOTOVECS_BROKER_URL")
        with closing(Broker.from_settings(self._settings)) as broker:
            broker.check_connection()
        return "It responds."

    def _check_storage(self) -> str:
        storage = ObjectStore(self._settings.storage_url, self._settings.data_dir)
        directory = storage.get_blob("").path
        if directory is None:
            s3_permissions.check_storage(self._settings.storage_url or "")
        storage.check_writable()
        if directory is None:
            return "The bucket is readable and writable."
        return f"{directory} is writable, with {decimal(shutil.disk_usage(directory).free)} free."

    def _check_sources(self) -> str:
        for root in self._s3_roots:
            s3_permissions.check_source_root(root)
        return f"Readable: {', '.join(self._s3_roots)}."

    def _check_models(self) -> str:
        cache = ModelCache.from_settings(self._settings)
        for profile in self._profiles or (get_configured_profile(self._settings),):
            for path in cache.list_required_files(profile):
                _check_model_file(path)
        return f"They are in {cache.directory}."

    def _check_device(self) -> str:
        from videotovecs.inference.runtime.device import select_device  # Imports ONNX Runtime.

        return f"A worker on this machine uses: {select_device(self._settings.device)}."

    def _check_workers(self) -> str:
        with closing(Database.from_settings(self._settings)) as database:
            live_workers = list_live_workers(database)
        workers = [worker for worker in live_workers if QueueName.INGEST in worker.queues]
        if not workers:
            raise SetupError(
                "No indexing worker is sending heartbeats. "
                "Start `videotovecs worker`, or read its log."
            )
        return ", ".join(f"{worker.id} ({worker.device})" for worker in workers)

    def _require_url(self, url: str | None, variable_name: str) -> None:
        if url is None:
            raise SetupError(
                f"Nothing serves {self._settings.data_dir}. Start `videotovecs serve`, "
                f"give its --data-dir, or set {variable_name}."
            )


def _run_check(name: str, check: Callable[[], str], remedy: str) -> CheckResult:
    try:
        return CheckResult(name, ok=True, detail=check())
    except SetupError as error:
        return CheckResult(name, ok=False, detail=str(error))
    except _CHECK_ERRORS as error:
        return CheckResult(name, ok=False, detail=f"{summarize_exception(error)}. {remedy}")


def _check_model_file(path: Path) -> None:
    if not path.is_file():
        raise SetupError(f"{path} is missing. Run `videotovecs fetch`.")
    try:
        if path.suffix == ".safetensors":
            safetensors.safe_open(path, "numpy")  # Compares the header with the file's size.
    except safetensors.SafetensorError:
        raise SetupError(f"{path} is damaged. Delete it, and run `videotovecs fetch`.") from None
