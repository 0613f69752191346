"""Collections and the installation's secrets. These queries cover all collections."""

from collections.abc import Sequence

from sqlalchemy import func, select, update

from videotovecs.db.models import Collection, Secret
from videotovecs.db.repositories.base import Repository

_URL_SIGNING_SECRET = "url_signing"


class CollectionRepository(Repository):
    def list_all(self) -> Sequence[Collection]:
        return self._session.scalars(select(Collection).order_by(Collection.pk)).all()

    def create(self, collection: Collection) -> None:
        self._session.add(collection)
        self._session.flush()

    def raise_event_position_floors(self, position: int) -> None:
        floor = func.greatest(Collection.event_position_floor, position)
        self._session.execute(update(Collection).values(event_position_floor=floor))

    def get_url_signing_secret(self) -> bytes:
        return self._session.get_one(Secret, _URL_SIGNING_SECRET).value

    def add_url_signing_secret(self, value: bytes) -> None:
        self._session.add(Secret(name=_URL_SIGNING_SECRET, value=value))
