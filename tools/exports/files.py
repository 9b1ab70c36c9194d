"""Replacing a file that a server may be reading."""

import os
from contextlib import suppress
from pathlib import Path

from footfall.models.errors import FootfallError


def replace_file(path: Path, text: str) -> None:
    """Atomically, and only if it differs, so that whatever watches it reloads for a reason."""
    data, path = text.encode(), path.resolve()
    with suppress(FileNotFoundError):
        if path.read_bytes() == data:
            return
    draft = path.with_name(f".{path.name}.{os.getpid()}.new")  # no `include *.conf` takes it
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise FootfallError(f"cannot write {path}: {error.strerror}") from None
