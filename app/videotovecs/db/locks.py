"""Advisory lock keys, and the order in which a transaction takes locks.

To rule out deadlocks, a write transaction locks in this order:

1. its collection: shared, or exclusive to change the `Collection` row or the genre list;
2. new labels, by key;
3. upload identities, by hash;
4. videos, by primary key. That lock also guards the video's jobs, features and memberships;
5. counters, just before the commit.

A transaction that skips step 1 takes its row locks with SKIP LOCKED, or changes a single row.
"""

from enum import IntEnum

MIGRATION_LOCK_KEY = 0x76327631
FILE_RETENTION_LOCK_KEY = 0x76327632
"""While a backup holds this lock, no stored file is deleted."""


class LockNamespace(IntEnum):
    """The first of the two 32-bit keys of an advisory lock."""

    COLLECTION = 0x76320001
    UPLOAD_IDENTITY = 0x76320002
    EVENT_FEED = 0x76320003
    COUNT_ROLLUP = 0x76320004
