"""A process's connections to one library, and the collection that an operation works on."""

import copy
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Self

from videotovecs.db.models import DEFAULT_COLLECTION_PK, Video
from videotovecs.db.session import Database
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.exceptions import GoneError, InvalidInputError
from videotovecs.services.classification.predictor import Predictor
from videotovecs.services.jobs.broker import Broker
from videotovecs.services.search.query_encoders import QueryEncoders
from videotovecs.settings import Settings
from videotovecs.storage import s3
from videotovecs.storage.external_sources import resolve_source
from videotovecs.storage.garbage_collection import GarbageCollector
from videotovecs.storage.object_store import Blob, ObjectStore


class AppContext:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.collection_pk = DEFAULT_COLLECTION_PK
        self.database = Database.from_settings(settings)
        self.broker = Broker.from_settings(settings)
        self.storage = ObjectStore(settings.storage_url, settings.data_dir)
        if any(root.startswith("s3://") for root in settings.source_roots):
            s3.load_profile()  # An invalid AWS_PROFILE fails at startup, not in each request.
        self.garbage_collector = GarbageCollector(self.database, self.storage)
        self.encoders = QueryEncoders(settings)
        self._predictors: dict[int, Predictor] = {}

    def for_collection(self, collection_pk: int) -> Self:
        """Return a context that shares this one's connections and caches."""
        context = copy.copy(self)
        context.collection_pk = collection_pk
        return context

    def read(self) -> AbstractContextManager[UnitOfWork]:
        return self.database.read(self.collection_pk)

    @contextmanager
    def write(self, *, exclusive: bool = False) -> Iterator[UnitOfWork]:
        """A transaction that holds the collection lock. Shared holders run concurrently."""
        with self.database.write(self.collection_pk) as uow:
            uow.lock_collection(exclusive=exclusive)
            yield uow

    def autocommit(self) -> AbstractContextManager[UnitOfWork]:
        return self.database.autocommit(self.collection_pk)

    def get_predictor(self, uow: UnitOfWork) -> Predictor:
        predictor = self._predictors.get(uow.collection_pk)
        if predictor is None or predictor.revision != uow.collection.revision:
            predictor = self._predictors[uow.collection_pk] = Predictor.load(uow)
        return predictor

    def get_original(self, video: Video) -> Blob:
        """A source is resolved at every use, since a symbolic link may have replaced it."""
        if video.storage_key is not None:
            return self.storage.get_blob(video.storage_key)
        try:
            return resolve_source(video.source_url or "", self.settings.source_roots).blob
        except InvalidInputError as error:
            raise GoneError(error.code, error.detail) from None

    def close(self) -> None:
        self.database.close()
        self.broker.close()
