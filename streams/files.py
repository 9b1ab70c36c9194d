"""Replacing files and locking folders that other processes use too."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from footfall.models.errors import FootfallError


def write_atomically(
    path: Path, data: bytes, mode: int | None = None, validate: Callable[[Path], None] | None = None
) -> None:
    """Write a draft and rename it, so that readers see either the old file or the new one.

    Without a `mode`, the umask decides. `validate` may raise to reject the draft.
    """
    draft = path.with_name(f".{path.name}.{os.getpid()}.new")  # no `include *.conf` takes it
    try:
        draft.touch(mode or 0o666)
        if mode:
            draft.chmod(mode)
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if validate:
            validate(draft)
        draft.replace(path)
    except OSError as error:
        raise FootfallError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def replace_file(
    path: Path, text: str, mode: int | None = None, check: Callable[[], None] = lambda: None
) -> bool:
    """Replace a file atomically if it differs, and tell whether it did. Symlinks are followed.

    `check` runs once the new file is in place. If it raises, the old one is put back.
    """
    data, path = text.encode(), path.resolve()
    old = path.read_bytes() if path.exists() else None
    old_mode = None if old is None else path.stat().st_mode & 0o777
    if data == old and mode in (None, old_mode):
        return False
    write_atomically(path, data, mode)
    try:
        check()
    except BaseException:
        if old is None:
            path.unlink()
        else:
            write_atomically(path, old, old_mode)
        raise
    return True


@contextmanager
def locked(folder: Path, mode: int) -> Iterator[None]:
    """Hold a lock on the folder. `mode` is that of `flock`."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)
