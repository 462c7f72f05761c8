"""`storeconn replay`: put failed files back in the watched folder, to be delivered again."""

import asyncio
import contextlib
import re
from argparse import Namespace

import attrs

from storeconn.cli.output import errors, terminal
from storeconn.cli.places import Place, Places
from storeconn.connector import address_of
from storeconn.errors import (
    AlreadyExistsError,
    ChangedError,
    ConfigError,
    ConflictError,
    Error,
    InvalidPathError,
    NotFoundError,
)
from storeconn.info import FileInfo
from storeconn.trigger.actions import dated_pattern, unstamped
from storeconn.trigger.config import validation
from storeconn.trigger.config.folders import Spelling
from storeconn.trigger.config.markers import MarkerRule, marker_rule
from storeconn.trigger.delivery import reasons
from storeconn.trigger.discovery.fairness import by_age
from storeconn.trigger.discovery.listing import look, released_by

_USUAL_ENDINGS = (".done", ".ok", ".ready")
# A listener writes a reason just before its file arrives.
_ORPHAN_AFTER = 60


@attrs.define
class _Batch:
    """Files that go back together, before the marker that releases them, if there is one."""

    rule: MarkerRule | None = None
    marker: str = ""
    files: list[FileInfo] = attrs.Factory(list)


def run(options: Namespace) -> int:
    with Places(options.connectors) as places:
        folder, dates = _split(options.failed)
        source, target = places.folder(folder), places.folder(options.watched)
        inner, outer = (f"{address_of(each.client.aio, each.path)}/" for each in (target, source))
        if inner.startswith(outer):
            raise ConfigError(
                f"{target.text!r} is, or lies in, {source.text!r}. Give the folder of failed "
                "files first, and then the watched one."
            )
        for place in (source, target):
            # On Blob a folder goes with its last file.
            if place.kind() != "folder" and not place.client.url.startswith("azblob://"):
                raise NotFoundError(f"There is no folder {place.text!r}. Check its spelling.")
        return asyncio.run(_Replay(source, dates, target, options).run())


def _split(text: str) -> tuple[str, re.Pattern[str]]:
    """A place without its dated folders, and the pattern of those."""
    start, field, _ = text.partition("{date")
    if not field:
        return text, re.compile("")
    cut = max(start.rfind("/"), start.rfind(":")) + 1
    return text[:cut] or ".", re.compile(dated_pattern(text[cut:].rstrip("/")) + "/")


class _Replay:
    """Moves files, then their marker, then removes their reasons. It overwrites nothing."""

    def __init__(self, source: Place, dates: re.Pattern[str], target: Place, options: Namespace):
        self._source, self._dates, self._target, self._options = source, dates, target, options
        self._from, self._to = source.client.aio, target.client.aio
        self._spelling = spelling = Spelling(self._to.case_sensitive)
        self._names = validation.name_pattern(options.file_name_pattern)
        self._paths = validation.path_pattern(options.path_pattern)
        self._given = marker_rule(options.done_marker, options.folder_marker, spelling)
        usual = [
            MarkerRule("", by, end, spelling) for by in ("name", "stem") for end in _USUAL_ENDINGS
        ]
        usual.append(MarkerRule("", "", "_SUCCESS", spelling))
        self._rules = [self._given] if self._given else usual
        self._files: dict[str, FileInfo] = {}
        self._reasons: dict[str, tuple[FileInfo, str]] = {}
        self._count = 0

    async def run(self) -> int:
        await self._list()
        failed = False
        for batch in self._batches():
            try:
                await self._put_back(batch)
            except Error as error:
                errors.report(error, self._options)
                failed = True
        for path, (reason, _) in self._reasons.items():
            age = (self._from.now() - reason.last_modified).total_seconds()
            if self._spelling.fold(path) not in self._files and age > _ORPHAN_AFTER:
                await self._remove_reason(path)
        verb = "would be" if self._options.dry_run else "was" if self._count == 1 else "were"
        terminal.tell(f"{self._count:,} file{'s' * (self._count != 1)} {verb} put back.")
        return int(failed)

    async def _list(self) -> None:
        async for file in self._from.list(self._source.prefix):
            if not self._dates.match(file.path, len(self._source.prefix)):
                continue
            if (origin := await reasons.subject_of(self._from, file)) is not None:
                self._reasons[file.path.removesuffix(reasons.SUFFIX)] = file, origin
            else:
                self._files[self._spelling.fold(file.path)] = file

    def _below(self, path: str) -> str:
        return self._dates.sub("", path[len(self._source.prefix) :], count=1)

    def _folder_of(self, path: str) -> str:
        return self._spelling.fold("".join(f"/{part}" for part in path.split("/")[:-1] if part))

    def _home(self, path: str) -> str:
        return self._target.prefix + self._below(path)

    def _batches(self) -> list[_Batch]:
        """Oldest first. A marker alone is one that has lost its files, to a replay cut short."""
        batches: dict[str, _Batch] = {}
        markers = []
        for file in sorted(self._files.values(), key=by_age):
            if file.path not in self._reasons and (rule := self._rule_of_marker(file.path)):
                markers.append(_Batch(rule, file.path))
            elif (not self._names or self._names.fullmatch(file.name)) and (
                not self._paths or self._paths.fullmatch(self._below(file.path))
            ):
                batch = self._batch_for(file.path)
                key = self._spelling.fold(batch.marker or file.path)
                batches.setdefault(key, batch).files.append(file)
        if not (self._names or self._paths):
            for batch in markers:
                batches.setdefault(self._spelling.fold(batch.marker), batch)
        return list(batches.values())

    def _rule_of_marker(self, path: str) -> MarkerRule | None:
        return next((rule for rule in self._rules if rule.is_marker(unstamped(path))), None)

    def _batch_for(self, path: str) -> _Batch:
        for rule in self._rules:
            markers = rule.markers_of(path, self._source.path)
            for marker in markers:
                if self._spelling.fold(marker) in self._files:
                    return _Batch(rule, marker)
        # A shared marker may have followed another file, and a replaced one has a stamped name.
        for rule in self._rules:
            before = rule.markers_of(unstamped(path), self._source.path)
            if self._given or any(self._spelling.fold(each) in self._files for each in before):
                return _Batch(rule, rule.markers_of(path, self._source.path)[0])
        return _Batch()

    async def _put_back(self, batch: _Batch) -> None:
        await self._check(batch)
        for file in batch.files:
            if not self._options.dry_run:
                await self._move(file)
            self._count += 1
            terminal.show([self._target.shown(self._home(file.path))])
        if batch.marker and batch.files and not self._options.dry_run:
            await self._place_marker(batch)
        for file in batch.files:
            await self._remove_reason(file.path)

    async def _check(self, batch: _Batch) -> None:
        """Refuse the whole batch, since a marker must not speak for what it did not come with."""
        first = self._source.shown(batch.files[0].path if batch.files else batch.marker)
        for file in batch.files:
            below = self._below(file.path)
            _, origin = self._reasons.get(file.path, (None, below))
            if not self._folder_of(origin).endswith(self._folder_of(below)):
                raise InvalidPathError(
                    f"{first!r} stays: it came from {origin!r}, not {self._home(file.path)!r}. "
                    "Name dated folders as the listener does, as in 'failed/{date:%Y/%m/%d}'."
                )
        for path in [file.path for file in batch.files] + [batch.marker] * bool(batch.files):
            # With one file and no marker, the move itself refuses, or finishes one cut short.
            asks = path and (batch.marker or self._options.dry_run)
            if asks and await look(self._to, self._home(path)):
                raise self._in_the_way(first, path)
        if batch.rule is not None:
            marker = self._home(batch.marker)
            if others := await released_by(self._to, marker, batch.rule, self._target.path):
                raise ConflictError(
                    f"{first!r} stays, because the marker would also release {others[0].path!r}. "
                    f"Replay once that has gone or, if it is complete, write {marker!r}."
                )

    def _in_the_way(self, shown: str, path: str) -> Error:
        return AlreadyExistsError(
            f"{shown!r} stays, because {self._target.shown(self._home(path))!r} is there. "
            "Replay once that has gone."
        )

    async def _move(self, file: FileInfo) -> None:
        try:
            await self._from.move(file.path, self._home(file.path), to=self._to, if_match=file.etag)
        except AlreadyExistsError:
            raise self._in_the_way(self._source.shown(file.path), file.path) from None

    async def _place_marker(self, batch: _Batch) -> None:
        """It is written anew, because one that is older than its file releases nothing."""
        assert batch.rule is not None
        old = self._files.get(self._spelling.fold(batch.marker))
        content = await self._from.download(old.path, if_match=old.etag) if old else b""
        await self._to.upload(self._home(batch.marker), content, overwrite=False)
        if old is None:
            return
        # Files that a pattern left out will need it too.
        left = await released_by(self._from, old.path, batch.rule, self._source.path)
        if not any(self._spelling.fold(file.path) in self._files for file in left):
            await self._delete(old)

    async def _remove_reason(self, path: str) -> None:
        if path in self._reasons and not self._options.dry_run:
            await self._delete(self._reasons[path][0])

    async def _delete(self, file: FileInfo) -> None:
        # A listener that is running may have failed the file again by now.
        with contextlib.suppress(ChangedError, NotFoundError):
            await self._from.delete(file.path, if_match=file.etag)
