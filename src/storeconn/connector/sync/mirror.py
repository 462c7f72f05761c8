"""Bring a target up to date with its source, for `sync` and `copy(skip_unchanged=True)`."""

import contextlib
from collections.abc import Awaitable, Callable, Iterable
from datetime import datetime
from functools import partial

import attrs

from storeconn.connector.backends import names
from storeconn.connector.backends.capabilities import Disk, Renames, is_link
from storeconn.connector.backends.protocol import EPOCH, KIB
from storeconn.connector.paths import Location
from storeconn.connector.sync import pruning
from storeconn.connector.sync.differences import Differences, differences
from storeconn.connector.sync.inventory import (
    File,
    Inventory,
    outwait_clock,
    shows_every_edit,
    take_inventory,
)
from storeconn.connector.sync.record import Record
from storeconn.connector.transfer import compare, dispatch, trees
from storeconn.connector.transfer.copy import Copied, Plan, copy_file, refuse_same
from storeconn.errors import (
    AlreadyExistsError,
    AuthorizationError,
    ChangedError,
    ConfigError,
    ConflictError,
    Error,
    NotFoundError,
)
from storeconn.info import FileInfo, SyncReport, fold_case

_Pair = tuple[File, File | None]
_RELAYED = 32 * KIB
"""Up to this size a read and a write are quicker than a copy on the server, which takes three
requests or more."""


@attrs.frozen
class Rules:
    """What a run may do.

    Attributes:
        exact: For `sync`: properties and letter case count too, and no write goes through a link.
        skip_existing: Leave whatever is at a file's name, without comparing.
    """

    exact: bool = False
    delete: bool = False
    dry_run: bool = False
    skip_existing: bool = False


class Mirror:
    """One run. A source that is a file is treated as a folder whose one file has the path `""`."""

    def __init__(self, source: Location, target: Location, plan: Plan, rules: Rules) -> None:
        self._source, self._target, self._rules = source, target, rules
        self._plan = attrs.evolve(plan, one_file=False)
        self._small_plan = attrs.evolve(self._plan, on_server=not rules.exact)
        self._record = Record(target, source.address, bytes_suffice=not rules.exact)
        self._key: Callable[[str], str] = str if target.backend.traits.case_sensitive else fold_case
        self._remembers = shows_every_edit(source) and shows_every_edit(target)
        self._failures: dict[str, Error] = {}
        self._links: set[str] = set()
        self._overlap = False
        self._copied: list[str] = []
        self._deleted: list[str] = []
        self._skipped = self._bytes = 0
        self._last_written: list[FileInfo] = []

    async def run(self, now: Callable[[], datetime], *, recursive: bool) -> SyncReport:
        """Do it. A folder's failures are raised together, as a `TreeError`."""
        dry_run = self._rules.dry_run
        if self._rules.exact and names.is_state(self._target.path):
            raise names.invalid(self._target.path, "storeconn keeps its own records there")
        # By that clock no temporary file is old enough for the listings to sweep it.
        ends = await self._list_folders((lambda: EPOCH) if dry_run else now) if recursive else None
        is_file = ends is None
        ours, theirs = ends or await self._look_at_files()
        found = differences(
            ours,
            theirs,
            self._plan.chosen,
            self._key,
            self._record.confirms if self._remembers else lambda *_: False,
            real_directories=self._target.backend.traits.real_directories,
        )
        self._note_obstacles(ours, theirs, found)
        async with self._record.updating(save=self._remembers and not dry_run):
            await self._update(ours, found)
        await outwait_clock(self._last_written)
        if is_file and self._failures:
            raise self._failures[self._source.path]
        kept = self._rules.delete and len(self._deleted) < len(found.extra)
        trees.raise_failures(
            "sync" if self._rules.exact else "copy",
            self._source.path,
            self._failures,
            "the rest are copied, but not all deletes were made" if kept else "the rest are done",
        )
        await self._plan.meter.finish(0 if dry_run else self._bytes)
        copied = sorted(path or self._target.path.rpartition("/")[2] for path in self._copied)
        return SyncReport(copied, sorted(self._deleted), self._skipped, self._bytes)

    async def _list_folders(
        self, now: Callable[[], datetime]
    ) -> tuple[Inventory, Inventory] | None:
        """`None` if the source is a file."""
        source, target = self._source, self._target
        if source.holds(target):
            raise names.invalid(target.path, f"it is the source, {source.path!r}, or inside it")
        self._overlap = target.holds(source)
        # In turn: one listing keeps a core busy, and two at once would only double the memory.
        ours, theirs = await take_inventory(source, now), Inventory()
        if ours == Inventory() and not (await dispatch.head(source)).is_dir:
            return None
        if self._overlap and self._rules.exact:
            raise names.invalid(target.path, f"it holds the source, {source.path!r}")
        try:
            theirs = await take_inventory(target, now)
        except NotFoundError:
            if not isinstance(target.backend, Disk):  # There a write makes the root too.
                raise
        await self._record.load()
        if ours == theirs == Inventory() and not self._rules.dry_run:
            await target.backend.make_dir(target.path)
        self._target = trees.fenced(target)
        return ours, theirs

    async def _look_at_files(self) -> tuple[Inventory, Inventory]:
        source = self._source
        self._target = target = dispatch.file_target(source, self._target, self._plan)
        if self._rules.delete:
            raise ConfigError(f"{source.path!r} is a file, and delete=True needs a folder.")
        refuse_same(source, target)
        folder, _, name = target.path.rpartition("/")
        self._record = Record(
            Location(target.backend, folder),
            f"{source.address}\0{name}",
            bytes_suffice=not self._rules.exact,
        )
        if (info := await dispatch.head(source)).is_dir:
            raise names.not_a_file(source.path)
        present: list[FileInfo] = []
        with dispatch.missing_file_ok():
            if not (there := await target.backend.stat(target.path)).is_dir:
                present.append(there)
                await self._record.load()
        await outwait_clock([info, *present])
        return Inventory([File.of("", info)]), Inventory([File.of("", each) for each in present])

    def _note_obstacles(self, ours: Inventory, theirs: Inventory, found: Differences) -> None:
        prefix = self._source.prefix
        for path in filter(self._plan.chosen.keeps, ours.strays):
            self._failures[prefix + path] = trees.stray(prefix + path)
        for path, rival in found.clashes:
            target = self._target.prefix + path
            self._failures[prefix + path] = trees.clash(prefix + path, prefix + rival, target)
        self._links = set(map(self._key, theirs.strays))

    async def _update(self, ours: Inventory, found: Differences) -> None:
        rules, self._skipped = self._rules, found.unchanged
        if rules.delete:
            pruning.refuse_unsafe(self._source, self._target, ours, found)
        if rules.exact and not rules.dry_run:
            await self._each(found.respelt, self._respell)
        stale: list[_Pair] = []
        unsure: list[_Pair] = []
        for file, there in found.pending:
            if there and rules.skip_existing:
                self._skipped += 1
            else:
                (unsure if there and there.size == file.size else stale).append((file, there))
        await self._each(unsure, partial(self._compare, stale), compare.MEMORY, copies=2)
        if not rules.dry_run:
            self._plan.meter.total = sum(file.size for file, _ in stale)
        # A file that became a folder, or the reverse, has to wait for the deletes.
        in_the_way = pruning.in_the_way(found, self._key) if rules.delete else lambda _: False
        await self._each([pair for pair in stale if not in_the_way(pair[0].path)], self._copy)
        # A file that failed to arrive may be the new name of one that would be deleted.
        if rules.delete and not self._failures:
            self._deleted, self._failures = await pruning.prune(
                self._source, self._target, ours, found, dry_run=rules.dry_run
            )
        await self._each([pair for pair in stale if in_the_way(pair[0].path)], self._copy)
        if not rules.dry_run:
            self._failures |= await trees.make_folders(
                self._source, self._target, found.new_folders
            )

    async def _each(
        self,
        pairs: Iterable[_Pair],
        work: Callable[[File, File | None], Awaitable[None]],
        most_memory: float = float("inf"),
        copies: int = 1,
    ) -> None:
        async with trees.Transfers(one_container=True) as transfers:
            for file, there in pairs:
                name = self._source.prefix + file.path if file.path else self._source.path
                weight = int(min(copies * file.size, most_memory))
                await transfers.add(name, partial(work, file, there), weight)
        self._failures |= transfers.failures

    def _ends(self, file: File) -> tuple[Location, Location]:
        if file.path:
            return trees.ends(self._source, self._target, file.path, file.size, self._overlap)
        return attrs.evolve(self._source, likely_size=file.size), self._target

    async def _respell(self, file: File, there: File | None) -> None:
        target = self._ends(file)[1]
        if there and isinstance(backend := target.backend, Renames):
            old = target.path.removesuffix(file.name) + there.name
            # Where both names exist after all, or the rename needs more rights, the old one stays.
            with contextlib.suppress(AlreadyExistsError, AuthorizationError, NotFoundError):
                await backend.rename_from(backend, old, target.path, None, overwrite=False)

    async def _compare(self, stale: list[_Pair], file: File, there: File | None) -> None:
        assert there is not None
        equal = await compare.equal_versions(*self._ends(file))
        exactly = self._record.has_outdated(file, there)
        bytes_only = bool(equal and not compare.has_properties(*equal, exactly=exactly))
        # A Windows disk keeps no properties, and would be sent the same file in every run.
        if not equal or (bytes_only and self._rules.exact and shows_every_edit(self._target)):
            stale.append((file, there))
            return
        self._skipped += 1
        if there == File.of(there.path, equal[1]):
            self._note_equal(file, *equal, bytes_only=bytes_only)

    async def _copy(self, file: File, there: File | None) -> None:
        source, target = self._ends(file)
        if self._rules.exact and file.path:
            through = self._links and self._links & trees.with_parents([self._key(file.path)])
            if through or (there and await is_link(target.backend, target.path)):
                raise names.invalid(target.path, "a link or special file is in its way; remove it")
        size = file.size
        if not self._rules.dry_run:
            plan = self._small_plan if size <= _RELAYED else self._plan
            if there:
                plan = attrs.evolve(plan, spec=attrs.evolve(plan.spec, replaces=there.etag))
            try:
                copied = await _copy_past_rivals(source, target, plan)
            except AlreadyExistsError:
                if not self._rules.skip_existing:
                    raise
                self._skipped += 1
                return
            size, self._last_written = copied.source.size, [copied.target]
            if not self._rules.skip_existing:
                self._note_equal(file, copied.source, copied.target)
        self._copied.append(file.path)
        self._bytes += size

    def _note_equal(
        self, listed: File, source: FileInfo, target: FileInfo, *, bytes_only: bool = False
    ) -> None:
        # A version newer than the listing may still be edited unseen: see `outwait_clock`.
        if listed == File.of(listed.path, source):
            self._record.add(listed, File.of(listed.path, target), bytes_only=bytes_only)


async def _copy_past_rivals(source: Location, target: Location, plan: Plan) -> Copied:
    """Try again if the source changed meanwhile, or another run's commit discarded our blocks."""
    for _ in range(2):
        try:
            return await copy_file(source, target, plan)
        except (ChangedError, ConflictError) as error:
            if isinstance(error, ConflictError) and error.code != "InvalidBlockList":
                raise
    return await copy_file(source, target, plan)
