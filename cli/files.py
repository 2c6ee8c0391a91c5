"""Writes files whole, and never over an input, someone else's file or another job's results."""

import errno
import fcntl
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import InputError

# What tells each kind of file that we write from another program's file of the same name.
PAGE = re.compile(rb"<title>nearslice: ")
RESULT = re.compile(rb'"nearslice":\s*"|"experiment":\s*"|\A\s*\{\s*"format":\s*\d+,\s*"kind"')
STEPS = re.compile(rb'\A\{"format": \d+, ')
SAMPLES = re.compile(rb'\A(\xef\xbb\xbf)?"?arrived_ns"?,"?stream"?,"?sequence"?,')
FIGURE = re.compile(rb"/Creator \(nearslice\)|\Aseries,.*,(round|percent),")

_MARK_BYTES = 16 << 20
_inputs: list[Path] = []


def in_folders(*paths: Path | None) -> list[Path]:
    """The paths, with each folder replaced by its files."""
    listed = (
        [one for one in sorted(path.iterdir()) if one.is_file()] if path.is_dir() else [path]
        for path in paths
        if path
    )
    return [one for own in listed for one in own]


def protect(*inputs: Path | str | None) -> None:
    """From now on this command refuses to replace or remove these files, by any name or link."""
    _inputs.extend(Path("/proc/self/fd/0" if str(one) == "-" else one) for one in inputs if one)


def is_same(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)


def _is_input(path: Path) -> bool:
    return path.is_file() and any(is_same(path, one) for one in _inputs)


def is_ours(path: Path, mark: re.Pattern[bytes]) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(_MARK_BYTES)
    return not start or bool(mark.search(start))


def check_output(path: Path, mark: re.Pattern[bytes] | None = None) -> None:
    """Refuses a path that is an input or is protected, or whose file lacks our `mark`."""
    if _is_input(path):
        raise InputError(f"writing {path} would overwrite an input: give the output another name")
    if not path.exists():
        return
    if not path.is_file() or not os.access(path, os.W_OK):
        raise InputError(f"{path} is not a writable file: give the output another name")
    if mark and not is_ours(path, mark):
        raise InputError(f"{path} was not written by nearslice: move it, or give another --out")


def _copy_permissions(old: Path, new: Path) -> None:
    """Where the group cannot be kept, the new one gets no access."""
    access_list, status = "system.posix_acl_access", old.stat()
    for owner in (-1, status.st_uid):
        with suppress(OSError):
            os.chown(new, owner, status.st_gid)
    with suppress(OSError):
        os.removexattr(new, access_list)  # the folder may have given it one
    with suppress(OSError):
        os.setxattr(new, access_list, os.getxattr(old, access_list))
    kept_group = new.stat().st_gid == status.st_gid
    new.chmod(stat.S_IMODE(status.st_mode) & (0o777 if kept_group else 0o707))


@contextmanager
def drafts(folder: Path) -> Iterator[Path]:
    """A private folder inside `folder`, from which `commit` can move files in one step."""
    with tempfile.TemporaryDirectory(".part", ".nearslice-", folder) as name:
        yield Path(name)


def commit(draft: Path, path: Path) -> None:
    """Gives a finished draft its name. A link stays, and the file that it names is replaced."""
    check_output(path)
    target = Path(os.path.realpath(path))
    if target.exists():
        _copy_permissions(target, draft)
    shutil.move(draft, target)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that replaces `path` at the end, so that a failure leaves the old file."""
    check_output(path)
    try:
        with drafts(Path(os.path.realpath(path)).parent) as folder:
            yield (draft := folder / path.name)
            commit(draft, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def write_whole(path: Path, text: str, mark: re.Pattern[bytes] | None = None) -> None:
    check_output(path, mark)
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")


def remove(path: Path) -> None:
    if not _is_input(path):
        path.unlink(missing_ok=True)


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise InputError(f"cannot create {path}: {error.strerror}; give another --out") from None
    if not os.access(path, os.W_OK):
        raise InputError(f"cannot write in {path}: give another --out")


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Makes the folder, and keeps our other commands out of it until the end."""
    make_folder(folder)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another job is running in {folder}: wait for it, or give another --out"
            ) from None
        yield
    finally:
        os.close(descriptor)
