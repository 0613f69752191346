"""The queries that classifiers and clusterings share."""

from collections.abc import Sequence
from typing import TypeVar

from videotovecs.db.models import LearningRun
from videotovecs.db.repositories.base import Repository
from videotovecs.db.states import Status

RunT = TypeVar("RunT", bound=LearningRun)


class LearningRunRepository(Repository):
    def find_by_id(self, model: type[RunT], run_id: str | None) -> RunT | None:
        return self._session.scalar(self._select_rows(model).filter_by(id=run_id))

    def list_unfinished_requests(self, model: type[RunT]) -> Sequence[RunT]:
        """Return the runs that a user requested and that have not ended, oldest first."""
        is_unfinished = model.status.in_([Status.QUEUED, Status.PROCESSING])
        query = self._select_rows(model).where(is_unfinished, ~model.automatic)
        return self._session.scalars(query.order_by(model.pk)).all()

    def save(self, run: LearningRun) -> None:
        """Insert a new run, or write the changes to one that an earlier transaction loaded."""
        self.add(run)
        self._session.flush()
