"""Totals for `/stats` and `/metrics`. They are stored, since any API process may answer."""

from collections import defaultdict
from collections.abc import Mapping

from sqlalchemy import delete, func, select, union_all
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from videotovecs.db.locks import LockNamespace
from videotovecs.db.models import AggregateCount, CountDelta, Counter
from videotovecs.db.repositories.base import Repository


class CounterRepository(Repository):
    def __init__(self, session: Session, collection_pk: int) -> None:
        super().__init__(session, collection_pk)
        self._increments: defaultdict[tuple[str, str], float] = defaultdict(float)

    def increment(self, name: str, amounts_by_label: Mapping[str, float]) -> None:
        """Add to counters when the transaction commits, which keeps their row locks short."""
        for label, amount in amounts_by_label.items():
            self._increments[name, str(label)] += amount

    def flush(self) -> None:
        if not self._increments:
            return
        values = [
            {"collection_pk": self._collection_pk, "name": name, "label": label, "value": amount}
            for (name, label), amount in sorted(self._increments.items())
        ]
        rows = insert(Counter).values(values)
        total = {"value": Counter.value + rows.excluded.value}
        key = ("collection_pk", "name", "label")
        self._session.execute(rows.on_conflict_do_update(index_elements=key, set_=total))
        self._increments.clear()

    def get_counter(self, name: str) -> dict[str, float]:
        query = self._select_rows(Counter).filter_by(name=name)
        return {row.label: row.value for row in self._session.scalars(query)}

    def count_by_status(self) -> dict[str, int]:
        return self._get_counts("status")

    def count_by_error(self) -> dict[str, int]:
        return self._get_counts("error")

    def count_by_genre(self) -> dict[str, int]:
        return self._get_counts("genre")

    def count_by_object(self, profile_id: str) -> dict[str, int]:
        return self._get_counts(f"object {profile_id}")

    def count_by_cluster(self, clustering_pk: int | None) -> dict[str, int]:
        return self._get_counts(f"cluster {clustering_pk}")

    def roll_up_deltas(self) -> None:
        """Move the deltas of all collections into the totals, unless another worker is doing so."""
        lock = func.pg_try_advisory_xact_lock(int(LockNamespace.COUNT_ROLLUP), 0)
        if not self._session.scalar(select(select(CountDelta).exists() & lock)):
            return
        key = ("collection_pk", "kind", "name")
        moved = delete(CountDelta).returning(*CountDelta.__table__.columns).cte()
        key_columns = [moved.c[name] for name in key]
        sums = select(*key_columns, func.sum(moved.c["count"])).group_by(*key_columns)
        rows = insert(AggregateCount).from_select([*key, "count"], sums).add_cte(moved)
        total = {"count": AggregateCount.count + rows.excluded["count"]}
        self._session.execute(rows.on_conflict_do_update(index_elements=key, set_=total))
        self._session.execute(delete(AggregateCount).filter_by(count=0))

    def _get_counts(self, kind: str) -> dict[str, int]:
        """Return the number of videos for each name, largest first."""
        rows = union_all(
            *(
                self._select_columns(model, model.name, model.count).filter_by(kind=kind)
                for model in (AggregateCount, CountDelta)
            )
        ).subquery()
        total = func.sum(rows.c["count"])
        query = select(rows.c.name, total).group_by(rows.c.name).having(total > 0)
        totals = self._session.execute(query.order_by(total.desc(), rows.c.name))
        return {name: int(count) for name, count in totals}
