"""RocksDB, as bytes under bytes."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from rocksdict import (
    AccessType,
    BlockBasedOptions,
    Checkpoint,
    Options,
    Rdict,
    WriteBatch,
    WriteOptions,
)

from footfall.models.errors import FootfallError
from footfall.streams.store import Changes

WRITE_BUFFER_BYTES = 32 << 20
# Most look-ups are for visitors never seen before, so files and buffers both have Bloom filters.
BLOOM_BITS = 10
BLOOM_SHARE = 0.02


def discard(path: Path) -> None:
    """It is renamed first, so that a crash cannot leave half a database under the old name."""
    discarded = path.with_suffix(".discarded")
    shutil.rmtree(discarded, ignore_errors=True)
    shutil.rmtree(path.rename(discarded))


class Database:
    def __init__(self, path: Path, *, durable: bool = False, read_only: bool = False) -> None:
        """A `durable` commit is on the disk when it returns; others outlive only the process."""
        self.path = path
        self._access = AccessType.read_only(False) if read_only else AccessType.read_write()
        self._write_options = WriteOptions()
        self._write_options.sync = durable
        self._db = self._open()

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

    def copy_to(self, path: Path) -> None:
        """Quick, since the copy shares this one's files."""
        Checkpoint(self._db).create_checkpoint(str(path))

    def clear(self) -> None:
        self._db.close()
        discard(self.path)
        self._db = self._open()

    def close(self) -> None:
        self._db.close()

    def _open(self) -> Rdict:
        options = Options(raw_mode=True)  # otherwise rocksdict would pickle
        options.set_keep_log_file_num(2)
        options.set_write_buffer_size(WRITE_BUFFER_BYTES)
        options.set_memtable_prefix_bloom_ratio(BLOOM_SHARE)
        options.set_memtable_whole_key_filtering(True)
        tables = BlockBasedOptions()
        tables.set_bloom_filter(BLOOM_BITS, False)
        options.set_block_based_table_factory(tables)
        try:
            return Rdict(str(self.path), options, access_type=self._access)
        except Exception as error:  # rocksdict raises nothing narrower
            raise FootfallError(f"cannot open the state in {self.path}: {error}") from None
