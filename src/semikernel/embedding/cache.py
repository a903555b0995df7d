"""Vectors that have been computed before, kept on disk by model and content."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from semikernel.core.types import Array

#: Every tuning has vectors of its own, so only those of the latest few are kept.
TUNED_PREFIX, N_TUNINGS_KEPT = "tuned-", 12


class VectorCache:
    """Maps the digest of a text or image to its vector. Several processes may share it."""

    def __init__(self, model: str) -> None:
        self.path = _folder() / f"{model}.sqlite"

    def read(self, digests: Iterable[bytes]) -> dict[bytes, Array]:
        """The vectors of those `digests` that are known."""
        query = "SELECT digest, vector FROM vectors WHERE digest = ?"
        with self._transaction() as database:
            rows = (row for digest in digests for row in database.execute(query, [digest]))
            return {digest: np.frombuffer(vector, "<f4") for digest, vector in rows}

    def write(self, vectors: dict[bytes, Array]) -> None:
        rows = [(digest, vector.astype("<f4").tobytes()) for digest, vector in vectors.items()]
        with self._transaction() as database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            # A vector gives away much of its text, so only the owner may look inside.
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS vectors (digest PRIMARY KEY, vector)")
                yield database
        except (OSError, sqlite3.Error) as error:
            raise OSError(
                f"Cannot use the embedding cache {self.path} ({error}). Delete that file, or set "
                "SEMIKERNEL_CACHE to a folder that you can write to."
            ) from error


def drop_old_tunings() -> None:
    with suppress(OSError):  # another process may be using or dropping them
        files = sorted(_folder().glob(f"{TUNED_PREFIX}*.sqlite"), key=os.path.getmtime)
        for file in files[:-N_TUNINGS_KEPT]:
            file.unlink()


def _folder() -> Path:
    return Path(os.environ.get("SEMIKERNEL_CACHE") or user_cache_path("semikernel"), "embeddings")
