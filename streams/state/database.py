"""RocksDB, as bytes under bytes. Every failure is raised as a StateError."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from rocksdict import (
    AccessType,
    BlockBasedOptions,
    BottommostLevelCompaction,
    CompactOptions,
    DBRecoveryMode,
    Options,
    Rdict,
    WriteBatch,
    WriteOptions,
)

from footfall.models.errors import FootfallError
from footfall.streams.state.store import Changes

WRITE_BUFFER_BYTES = 32 << 20
# Most look-ups are for visitors never seen before, so files and buffers both have Bloom filters.
BLOOM_BITS = 10
BLOOM_SHARE = 0.02
# How long a reader tries to find a moment in which the writer adds and removes no file.
READER_SECONDS = 60
SECTOR_BYTES = 512


class StateError(FootfallError):
    """A failure of the state, with its likely cause and the way out."""

    def __init__(self, path: Path, cause: object) -> None:
        reason = " ".join(str(cause).split())
        if "No space left" in reason or "quota exceeded" in reason:
            text = f"the disk of {path} is full; make room, and it goes on from its last checkpoint"
        elif reason.startswith("Corruption") or ("No such file" in reason and path.exists()):
            text = (
                f"the state in {path} is damaged ({reason.removeprefix('Corruption: ')}); "
                "restore it from a backup, or give another --state"
            )
        else:
            text = f"cannot use the state in {path}: {reason}"
        super().__init__(text)


class _Readable:
    path: Path
    _db: Rdict

    def get(self, key: bytes) -> bytes | None:
        try:  # not `_explained`, which would cost more than the look-up
            value: bytes | None = self._db.get(key)
        except Exception as error:
            raise StateError(self.path, error) from None
        return value

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        with _explained(self.path):
            cursor = self._db.iter()
            cursor.seek(prefix)
            while cursor.valid() and (key := cursor.key()).startswith(prefix):
                yield key, cursor.value()
                cursor.next()
            cursor.status()  # a bad block ends the scan like the last key


class Database(_Readable):
    """A database open for writing.

    A `durable` commit is on the disk when it returns. Others outlive only the process, and those of
    a `temporary` database not even that.
    """

    def __init__(self, path: Path, *, durable: bool = False, temporary: bool = False) -> None:
        self.path = path
        self._write_options = WriteOptions()
        self._write_options.sync = durable
        self._write_options.disable_wal = temporary  # type: ignore[method-assign, assignment]
        if _has_data(path):  # opening rewrites and deletes files, so look for damage first
            with _mirror(path) as mirror:
                _check(mirror, every_commit=durable, every_block=durable)
        self._open()

    def commit(self, changes: Changes) -> None:
        """Write all the changes or none."""
        batch = WriteBatch(raw_mode=True)
        for key, value in changes.items():
            if value is None:
                batch.delete(key)
            else:
                batch.put(key, value)
        with _explained(self.path):
            self._db.write(batch, self._write_options)

    def purge(self) -> None:
        """Rewrite every file, so that none keeps what was deleted or overwritten."""
        options = CompactOptions()
        options.set_bottommost_level_compaction(BottommostLevelCompaction.force())
        with _explained(self.path):
            self._db.flush()
            self._db.compact_range(None, None, options)
            # The manifest names each file's first and last key. One more change starts a new one.
            self._db.delete(b"~", self._write_options)
            self._db.flush()

    def clear(self) -> None:
        self.close()
        discard(self.path)
        self._open()

    def close(self) -> None:
        """Close it. A failure, as on a full disk, loses nothing: every commit is in the log."""
        with suppress(Exception):
            self._db.close()

    def _open(self) -> None:
        with _explained(self.path):
            self._db = Rdict(str(self.path), _options())


class Snapshot(_Readable):
    """A database as of its last commit, whether or not another process is writing to it.

    A secondary instance silently skips a missing file, be it lost or just compacted away. So the
    files are checked, and opening is repeated if they changed meanwhile.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        deadline = time.monotonic() + READER_SECONDS
        while time.monotonic() < deadline:
            files = set(path.iterdir())
            try:
                self._open()
            except StateError:
                if files == set(path.iterdir()):
                    raise
            if files == set(path.iterdir()):
                return
        raise FootfallError(f"the state in {path} changes too quickly to be read; try again")

    def _open(self) -> None:
        with _mirror(self.path) as mirror:
            if _check(mirror, every_commit=True, every_block=False):
                access = AccessType.secondary(str(mirror / "secondary"))
                self._db = Rdict(str(mirror), _options(), access_type=access)
            else:  # a secondary cannot read a torn log, but then no writer runs either
                self._db = _recovered(mirror, DBRecoveryMode.point_in_time())


def discard(path: Path) -> None:
    """Delete a database. It is renamed first, so that a crash cannot leave half of it in use."""
    discarded = path.with_suffix(".discarded")
    shutil.rmtree(discarded, ignore_errors=True)
    shutil.rmtree(path.rename(discarded))


def _options() -> Options:
    options = Options(raw_mode=True)  # otherwise rocksdict would pickle
    options.set_keep_log_file_num(2)
    options.set_max_manifest_file_size(1)  # so that it lists no files of the past, for `purge`
    options.set_max_open_files(-1)  # so a snapshot keeps the files that the writer deletes
    options.set_write_buffer_size(WRITE_BUFFER_BYTES)
    options.set_memtable_prefix_bloom_ratio(BLOOM_SHARE)
    options.set_memtable_whole_key_filtering(True)
    tables = BlockBasedOptions()
    tables.set_bloom_filter(BLOOM_BITS, False)
    options.set_block_based_table_factory(tables)
    return options


def _has_data(path: Path) -> bool:
    """Whether it has more than the first manifest, which a crash at its creation may leave."""
    files = (file for pattern in ("*.sst", "*.log", "MANIFEST-*") for file in path.glob(pattern))
    return any(file.name != "MANIFEST-000001" for file in files)


def _check(mirror: Path, *, every_commit: bool, every_block: bool) -> bool:
    """Raise if a file is missing or cut short, or if what the flags name is corrupt.

    Tells whether the log of commits is intact.
    """
    try:
        db, is_intact = _recovered(mirror, DBRecoveryMode.tolerate_corrupted_tail_records()), True
    except Exception:
        db, is_intact = _recovered(mirror, DBRecoveryMode.point_in_time()), False
        if every_commit and not _is_torn(mirror, db):
            raise
    if not db.latest_sequence_number() and any(mirror.glob("*.sst")):
        raise OSError("Corruption: its MANIFEST lists none of its table files")
    if every_block:
        cursor = db.iter()
        cursor.seek_to_first()
        while cursor.valid():
            cursor.next()
        cursor.status()
    return is_intact


def _is_torn(mirror: Path, db: Rdict) -> bool:
    """Whether its log is only as a power cut leaves it: with zeros in a commit that is the last."""
    logs = [file.read_bytes() for file in mirror.glob("*.log")]
    has_zeros = any(log.endswith(bytes(8)) or bytes(SECTOR_BYTES) in log for log in logs)
    whole = _recovered(mirror, DBRecoveryMode.skip_any_corrupted_record())
    return has_zeros and whole.latest_sequence_number() == db.latest_sequence_number()


def _recovered(mirror: Path, mode: DBRecoveryMode) -> Rdict:
    (options := _options()).set_wal_recovery_mode(mode)
    return Rdict(str(mirror), options, access_type=AccessType.read_only(False))


@contextmanager
def _mirror(path: Path) -> Iterator[Path]:
    """Make a folder of links to a database's files. rocksdict writes to any that it opens."""
    with TemporaryDirectory(prefix="footfall-") as folder:
        for file in path.iterdir():
            if file.suffix != ".json":
                Path(folder, file.name).symlink_to(file.absolute())
        try:
            yield Path(folder)
        except Exception as error:
            raise StateError(path, str(error).replace(folder, str(path))) from None


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # rocksdict raises nothing narrower
        raise StateError(path, error) from None
