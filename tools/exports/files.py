"""Replacing a file that a server may be reading."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from footfall.models.errors import FootfallError


def replace_file(path: Path, text: str, check: Sequence[str] = ()) -> None:
    """Atomically, and only if it differs, so that whatever watches it reloads for a reason.

    `check` is a command to run on the new file. Unless it succeeds, the old one is put back.
    """
    data, path = text.encode(), path.resolve()
    old = path.read_bytes() if path.exists() else None
    if data == old:
        return
    _write(path, data)
    try:
        if check:
            _run(check, path)
    except BaseException:
        if old is None:
            path.unlink()
        else:
            _write(path, old)
        raise


def _run(check: Sequence[str], path: Path) -> None:
    try:
        subprocess.check_output(check, stderr=subprocess.STDOUT, errors="replace")
    except (subprocess.CalledProcessError, OSError) as error:
        said = " ".join(str(getattr(error, "output", "") or error).split())
        if 'size" directive is duplicate' in said:
            said += "; move that directive above the include of this file"
        raise FootfallError(
            f"`{shlex.join(check)}` failed, so {path} is as it was: {said}"
        ) from None


def _write(path: Path, data: bytes) -> None:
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
