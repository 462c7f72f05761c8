"""The blocking file-system steps that keep the promises on a disk."""

import contextlib
import errno
import os
import sys
import unicodedata
from collections.abc import Iterable

from storeconn import errors
from storeconn.connector.backends import names
from storeconn.connector.backends.local.locks import locked
from storeconn.info import fold_case

_ERRORS: dict[int | None, type[errors.Error]] = {
    errno.ENOENT: errors.NotFoundError,
    errno.EEXIST: errors.AlreadyExistsError,
    errno.EACCES: errors.AuthorizationError,
    errno.EPERM: errors.AuthorizationError,
    errno.EROFS: errors.AuthorizationError,
    errno.EISDIR: errors.ConflictError,
    errno.ENOTDIR: errors.NotFoundError,
    errno.ENOTEMPTY: errors.ConflictError,
    errno.EBUSY: errors.ConflictError,
    errno.ENOSPC: errors.QuotaExceededError,
    errno.EDQUOT: errors.QuotaExceededError,
    errno.EFBIG: errors.QuotaExceededError,
    errno.ENAMETOOLONG: errors.InvalidPathError,
    errno.ELOOP: errors.InvalidPathError,
}


def translate(error: OSError, action: str, path: str, root: str) -> errors.Error:
    """Our error for the system's."""
    kind = _ERRORS.get(error.errno, errors.ServiceError)
    code = errno.errorcode.get(error.errno or 0)
    return kind(f"Cannot {action} {path!r} in {root}: {error.strerror}.", path=path, code=code)


def read(handle: int, offset: int, length: int) -> bytes:
    """A range of a file that has just been opened. It is shorter only if the file is."""
    if offset:
        os.lseek(handle, offset, os.SEEK_SET)
    data = os.read(handle, length)
    while len(data) < length and (more := os.read(handle, length - len(data))):
        data += more
    return data


def read_cached(handle: int, offset: int, length: int) -> memoryview | None:
    """A range of a file, if Linux has all of it in memory. Never waits."""
    if sys.platform == "linux":
        # Network drives refuse the flag, and a Python built for an old system lacks it.
        with contextlib.suppress(AttributeError, NotImplementedError, OSError):
            buffer = bytearray(length)
            if os.preadv(handle, [buffer], offset, os.RWF_NOWAIT) == length:
                return memoryview(buffer)
    return None


def start_flushing(handle: int, offset: int, length: int) -> None:
    """Have Linux begin to store what was just written, so that `fsync` has less to wait for.

    The advice drops only pages that are already stored, so these stay in the cache.
    """
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.posix_fadvise(handle, offset, length, os.POSIX_FADV_DONTNEED)


def flush_directory(file: str) -> None:
    """Make a file's new name survive a power cut, where the system allows."""
    with contextlib.suppress(OSError):
        handle = os.open(os.path.dirname(file), os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def make_directories(folder: str, path: str) -> None:
    """Make `folder` and its parents, for the sake of `path`. They survive a power cut."""
    missing, parent = [], folder
    while not os.path.lexists(parent) and parent not in missing:
        missing.append(parent)
        parent = os.path.dirname(parent)
    try:
        os.makedirs(folder, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise names.not_a_directory(path) from None
    for made in missing:
        flush_directory(made)


def append(handle: int, pieces: Iterable[bytes]) -> None:
    """Add to a file that is open for appending. On a failure, take back what was added."""
    start, written = os.fstat(handle).st_size, 0
    try:
        for piece in pieces:
            end = written + len(piece)
            while written < end:
                written += os.write(handle, piece[written - end :])
        os.fsync(handle)
    except BaseException:
        if os.fstat(handle).st_size == start + written:  # Or another program has added some too.
            os.ftruncate(handle, start)
        raise


def same_content(one: os.stat_result, other: os.stat_result) -> bool:
    """Whether two looks, with at most a rename between them, saw one version."""
    return (one.st_ino, one.st_mtime_ns, one.st_size) == (
        other.st_ino,
        other.st_mtime_ns,
        other.st_size,
    )


def is_second_name(file: str, other: str) -> bool:
    """Whether two paths are two hard links to one file, and not two spellings of one link."""
    spellings = {fold_case(unicodedata.normalize("NFC", path)) for path in (file, other)}
    try:
        status = os.lstat(other)
    except OSError:
        return False
    return len(spellings) == 2 and status.st_nlink > 1 and os.path.samestat(status, os.lstat(file))


def place(source: str, target: str, *, overwrite: bool) -> None:
    """Rename `source`, raising `FileExistsError` for a target that may not be replaced."""
    if overwrite:
        os.replace(source, target)
        return
    try:
        os.link(source, target, follow_symlinks=False)
    except (FileExistsError, FileNotFoundError):
        raise
    except (OSError, NotImplementedError):
        # No hard links here, or none to another user's file: a lock must do.
        with locked(os.path.dirname(target)):
            if os.path.lexists(target):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST)) from None
            os.rename(source, target)
    else:
        remove_version(source, os.lstat(target))


def remove_version(file: str, seen: os.stat_result) -> bool:
    """Delete `file` if it is still what was `seen`.

    Other programs take no lock, so the file is first moved out of their reach, and checked there.
    """
    aside = os.path.join(os.path.dirname(file), names.temporary_name())
    os.rename(file, aside)
    removed = same_content(os.lstat(aside), seen)
    if removed or os.path.lexists(file):
        os.unlink(aside)
    else:
        os.rename(aside, file)
    return removed
