"""One transaction on one collection, with its repositories and its post-commit callbacks."""

from collections.abc import Callable, Hashable
from functools import cached_property

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from videotovecs.db.locks import LockNamespace
from videotovecs.db.models import Collection
from videotovecs.db.repositories.classifiers import ClassifierRepository
from videotovecs.db.repositories.clusters import ClusterRepository
from videotovecs.db.repositories.collections import CollectionRepository
from videotovecs.db.repositories.counters import CounterRepository
from videotovecs.db.repositories.events import EventRepository
from videotovecs.db.repositories.features import FeatureRepository
from videotovecs.db.repositories.file_deletions import FileDeletionRepository
from videotovecs.db.repositories.filters import FilterRepository, VideoFilters, VideoSelection
from videotovecs.db.repositories.jobs import JobRepository
from videotovecs.db.repositories.keyframe_search import KeyframeSearchRepository
from videotovecs.db.repositories.learning_runs import LearningRunRepository
from videotovecs.db.repositories.taxonomy import TaxonomyRepository
from videotovecs.db.repositories.vector_indexes import VectorIndexRepository
from videotovecs.db.repositories.vector_search import VectorSearchRepository
from videotovecs.db.repositories.videos import VideoRepository
from videotovecs.db.repositories.workers import WorkerRepository

Callback = Callable[[], object]


class UnitOfWork:
    def __init__(self, session: Session, collection_pk: int) -> None:
        self.collection_pk = collection_pk
        self._session = session
        self._before_commit: dict[Hashable, Callback] = {}
        self._after_commit: dict[Hashable, Callback] = {}
        scope = (session, collection_pk)
        self.classifiers = ClassifierRepository(*scope)
        self.clusters = ClusterRepository(*scope)
        self.collections = CollectionRepository(*scope)
        self.counters = CounterRepository(*scope)
        self.events = EventRepository(*scope)
        self.features = FeatureRepository(*scope)
        self.file_deletions = FileDeletionRepository(*scope)
        self.jobs = JobRepository(*scope)
        self.keyframe_search = KeyframeSearchRepository(*scope)
        self.learning_runs = LearningRunRepository(*scope)
        self.taxonomy = TaxonomyRepository(*scope)
        self.vector_indexes = VectorIndexRepository(*scope)
        self.vector_search = VectorSearchRepository(*scope)
        self.videos = VideoRepository(*scope)
        self.workers = WorkerRepository(*scope)

    @cached_property
    def collection(self) -> Collection:
        """In a write transaction, it is stable once `lock_collection` has returned."""
        return self._session.get_one(Collection, self.collection_pk, populate_existing=True)

    def lock_collection(self, *, exclusive: bool = False) -> None:
        """Take the collection's lock until the transaction ends. See `db.locks`."""
        lock = func.pg_advisory_xact_lock if exclusive else func.pg_advisory_xact_lock_shared
        self._session.execute(select(lock(int(LockNamespace.COLLECTION), self.collection_pk)))
        self.__dict__.pop("collection", None)

    def for_collection(self, collection_pk: int) -> "UnitOfWork":
        """Return the repositories of another collection in this transaction, without callbacks."""
        return UnitOfWork(self._session, collection_pk)

    def select_videos(self, filters: VideoFilters) -> VideoSelection:
        if filters == VideoFilters():
            return []
        return FilterRepository(self._session, self.collection_pk).build_selection(
            filters, self.collection
        )

    def flush(self) -> None:
        self._session.flush()

    def add_before_commit(self, key: Hashable, callback: Callback) -> None:
        """Call `callback` last in the transaction. Of callbacks with one `key`, only one runs."""
        self._before_commit[key] = callback

    def add_after_commit(self, key: Hashable, callback: Callback) -> None:
        """Call `callback` after a commit. Of callbacks with one `key`, only one runs."""
        self._after_commit[key] = callback

    def run_before_commit(self) -> None:
        self._session.flush()
        for callback in self._before_commit.values():
            callback()
        self.counters.flush()

    def run_after_commit(self) -> None:
        for callback in self._after_commit.values():
            callback()
