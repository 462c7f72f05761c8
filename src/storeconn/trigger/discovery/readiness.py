"""Decides whether a file shows any sign of being half-written."""

import enum
from datetime import datetime, timedelta

from storeconn.errors import ConflictError
from storeconn.info import FileInfo
from storeconn.trigger.config.options import Options

_ZERO_BLOCK = bytes(4)
# A share stamps a file when its SMB handle closes, and Linux puts off the close: by one second,
# or in older kernels by five. So a file can be a little newer than the marker that followed it.
LATE_STAMP = timedelta(seconds=5)
_CLOCK_ERROR = timedelta(minutes=1)
_LONGEST_UPLOAD = timedelta(days=1)


class Wait(enum.StrEnum):
    """Why a listing alone shows that a file must wait."""

    COPY_PENDING = "a copy to it is pending"
    TOO_YOUNG = "it is younger than min_file_age"
    NO_MARKER = "its marker has not arrived"
    STALE_MARKER = "its marker is older than it is"
    EMPTY = "it is empty, as an upload by SFTP or Data Lake is until its last step"


def version_of(file: FileInfo) -> str:
    """Names one version of a path. A share can repeat a backdated ETag, hence the size."""
    return f"{file.etag} {file.size}"


def unchanged(before: FileInfo, after: FileInfo) -> bool:
    """Whether two looks at a path saw the same file, in the same version."""
    replaced = before.file_id and after.file_id and before.file_id != after.file_id
    return not replaced and not after.is_dir and version_of(before) == version_of(after)


def reason_to_wait(
    file: FileInfo, marker: FileInfo | None, options: Options, now: datetime, unchanged_for: float
) -> Wait | None:
    """Why the file must wait, if it must. `now` is the service's time."""
    if file.copy_status == "pending":
        return Wait.COPY_PENDING
    # A file may be dated ahead, but is never younger than the time for which it has been seen.
    if max((now - _arrived(file)).total_seconds(), unchanged_for) < options.min_file_age:
        return Wait.TOO_YOUNG
    if options.markers is None:
        return Wait.EMPTY if file.hierarchical and not file.size else None
    if marker is None:
        return Wait.NO_MARKER
    late_stamp = LATE_STAMP if options.service == "files" else timedelta()
    # A copy that keeps its source's date shows only in the time of its arrival.
    if (
        _written(file) - _written(marker) > late_stamp
        or _arrived(file) - _arrived(marker) > LATE_STAMP
    ):
        return Wait.STALE_MARKER
    return None


def marker_wait(marker: FileInfo, options: Options, now: datetime) -> float:
    """Seconds for which the marker would still release a file that was begun now.

    A file keeps its name until then. So if a crash leaves its marker behind, whatever takes the
    name next is too new for that marker. A disk's times are exact, and need no such wait.
    """
    if options.service == "local" or not options.settle:
        return 0.0
    margin = 1 + (LATE_STAMP.total_seconds() if options.service == "files" else 0)
    return min(margin, max(0.0, margin - (now - marker.last_modified).total_seconds()))


def vouches_for(marker: FileInfo, file: FileInfo) -> bool:
    """Whether the marker surely came after the last write, so that any holes are meant."""
    return marker.last_modified >= file.last_modified


def endless_wait(file: FileInfo, wait: Wait | None, now: datetime) -> ConflictError | None:
    """The error for a wait that may never end by itself."""
    if wait is Wait.STALE_MARKER:
        return held_back(file, wait, "If the file is complete, write its marker again.")
    if wait is Wait.EMPTY and now - file.last_modified > _LONGEST_UPLOAD:
        advice = "Send it again or delete it. To have empty files delivered, use done_marker."
        return held_back(file, "it is still empty after a day", advice)
    if wait is Wait.TOO_YOUNG and _arrived(file) - now > _CLOCK_ERROR:
        advice = "It is delivered once one process has seen it unchanged for min_file_age."
        return held_back(file, "it is dated in the future, so its age is unknown", advice)
    return None


def held_back(file: FileInfo, reason: str, advice: str) -> ConflictError:
    """What `on_error` hears of a file that waiting may not cure."""
    return ConflictError(f"{file.path!r} is held back, because {reason}. {advice}", path=file.path)


def settle_wait(file: FileInfo, unchanged_for: float, settle: float) -> float:
    """Seconds until a second look at the file would count."""
    return max(0.0, settle - unchanged_for) if file.may_grow else 0.0


def may_have_holes(content: bytes) -> bool:
    """Whether content could hold a range that nobody wrote, which reads as zeros."""
    return content.endswith(b"\0") or _ZERO_BLOCK in content


def _arrived(file: FileInfo) -> datetime:
    return file.arrived or file.last_modified


def _written(file: FileInfo) -> datetime:
    return min(file.last_modified, _arrived(file))
