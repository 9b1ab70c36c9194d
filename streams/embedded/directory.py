"""A state directory: a RocksDB, the version of its format, and a lock."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from rocksdict import AccessType, BlockBasedOptions, Options, Rdict, WriteBatch, WriteOptions

from footfall.models.errors import FootfallError
from footfall.streams.store import FORMAT_VERSION, Changes

FORMAT_FILE = "FORMAT"


class Database:
    def __init__(self, path: Path, access: AccessType, *, durable: bool) -> None:
        options = Options(raw_mode=True)  # otherwise rocksdict would pickle
        options.set_keep_log_file_num(2)
        options.set_write_buffer_size(32 << 20)
        tables = BlockBasedOptions()
        tables.set_bloom_filter(10, False)  # most look-ups are for visitors never seen before
        options.set_block_based_table_factory(tables)
        try:
            self._db = Rdict(str(path), options, access_type=access)
        except Exception as error:  # rocksdict raises nothing narrower
            raise FootfallError(f"cannot open the state in {path}: {error}") from None
        self._write_options = WriteOptions()
        self._write_options.sync = durable
        self._write_options.disable_wal = not durable  # type: ignore[method-assign,assignment]

    def get(self, key: bytes) -> bytes | None:
        value: bytes | None = self._db.get(key)
        return value

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        for key, value in self._db.items(from_key=prefix):
            assert isinstance(key, bytes)
            if not key.startswith(prefix):
                return
            yield key, value

    def commit(self, changes: Changes) -> None:
        """All of them or none."""
        batch = WriteBatch(raw_mode=True)
        for key, value in changes.items():
            if value is None:
                batch.delete(key)
            else:
                batch.put(key, value)
        self._db.write(batch, self._write_options)

    def close(self) -> None:
        self._db.close()


@contextmanager
def open_state(directory: Path | None) -> Iterator[Database]:
    """For one writer. With no directory, a temporary one takes what does not fit in memory."""
    with ExitStack() as stack:
        path = directory or Path(stack.enter_context(TemporaryDirectory(prefix="footfall-")))
        path.mkdir(parents=True, exist_ok=True)
        stack.callback(os.close, lock := os.open(path, os.O_RDONLY))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FootfallError(
                f"{path} is in use by another footfall process; stop it, or give another --state"
            ) from None
        if not (path / FORMAT_FILE).exists():
            draft = path / f"{FORMAT_FILE}.new"
            draft.write_text(f"{FORMAT_VERSION}\n")
            draft.replace(path / FORMAT_FILE)
        _check_format(path)
        database = Database(path / "db", AccessType.read_write(), durable=directory is not None)
        stack.callback(database.close)
        yield database


def read_state(directory: Path) -> Database:
    """As of the last commit. A running footfall is not disturbed."""
    if not (directory / FORMAT_FILE).exists():
        raise FootfallError(f"{directory} holds no state; make it with `footfall run --state`")
    _check_format(directory)
    return Database(directory / "db", AccessType.read_only(False), durable=False)


def _check_format(directory: Path) -> None:
    found = (directory / FORMAT_FILE).read_text(errors="replace").strip()
    if found != str(FORMAT_VERSION):
        raise FootfallError(
            f"{directory} has state format {found[:20]!r}, newer than the format "
            f"{FORMAT_VERSION} that this footfall reads; upgrade footfall, or give another --state"
        )
