"""Claims on paths: making one, taking one over, and knowing whether it is still ours.

A claim is a chain of records. The first is named after the path, and each later generation after
the path, the chain and its number. All are written create-only, so each has one winner. The first
is deleted first, which ends the chain: a generation written after that counts for nothing.
"""

import asyncio
import secrets
from collections.abc import Mapping, Sequence

import attrs

from storeconn.errors import AlreadyExistsError, Error, OutcomeUnknownError
from storeconn.trigger.group.heartbeat import Heartbeat
from storeconn.trigger.handlers.outcomes import Ending
from storeconn.trigger.log import ListenerLog
from storeconn.trigger.records import (
    ClaimRecord,
    FileRecord,
    NoteRecord,
    Records,
    ReplicaRecord,
    Stored,
    digest,
    file_record_name,
)

_DEATHS_IN_COMPANY = 2
# A record holds no time much later than this.
_LONGEST_DEFERRAL = 1e11
# A claim that did win behind a lost reply is recognised by its owner at the next poll.
_NOT_WON = (AlreadyExistsError, OutcomeUnknownError)


@attrs.frozen
class History:
    """What became of a version under a claim's earlier owners.

    Attributes:
        deaths: How many fell silent with it in hand, and still are.
        alone: Whether it has had so many owners that it must now be alone in the process.
        owed: How its delivery ended, if only the action is left.
        kills: Whether those deaths point to this file, so that it is set aside.
    """

    deaths: int = 0
    alone: bool = False
    owed: Ending | None = None
    kills: bool = False


def history_of(
    version: str, generations: Sequence[ClaimRecord], silent: Mapping[str, ReplicaRecord]
) -> History:
    """Read a claim's history.

    The first owners hold the file beside others, so their deaths only make it a suspect. A later
    owner's counts if it had said that the file was running, which it then is alone. Deaths are
    counted anew each time, so an owner that had only stalled, and has spoken since, is no longer
    held against the file.

    Replicas also die for other reasons. Two such deaths make suspects of many files, and a third
    is then likely to strike one of them alone. So it takes two deaths alone, unless each of three
    came while this file's handler, and no other, was running.

    Args:
        generations: A claim's records, in order.
        silent: The heartbeats, by owner, of those that are silent now.
    """
    records = [record for record in generations if record.version == version]
    owners = list(dict.fromkeys(record.owner for record in records))
    in_company = owners[:_DEATHS_IN_COMPANY]
    dead, owed = set(), None
    for record in records:
        owed = record.owed
        if (said := silent.get(record.owner)) is None:
            continue
        if record.chain in said.ended:
            owed = said.ended[record.chain]
        elif record.chain in said.running or record.owner in in_company:
            dead.add(record.owner)
    only_this = [each for each in dead if silent[each].running == [records[0].chain]]
    kills = len(dead) > _DEATHS_IN_COMPANY and (
        len(only_this) > _DEATHS_IN_COMPANY or len(dead.difference(in_company)) > 1
    )
    return History(len(dead), len(owners) >= _DEATHS_IN_COMPANY, owed, kills)


@attrs.define
class Claim:
    """A claim that this replica holds, or held.

    Attributes:
        owed: How an earlier delivery of this version ended, if only its action is left.
        noted: What a stored note on this version says, if there is one.
        deferred_for: The seconds for which that note still puts the file off.
    """

    _claims: "Claims"
    _key: str
    _record: ClaimRecord
    _first_etag: str
    _epoch: int
    _generation: int = 0
    history: History = attrs.field(default=History())
    owed: Ending | None = None
    noted: Ending | None = None
    deferred_for: float = 0
    _lost: bool = False

    @property
    def is_inherited(self) -> bool:
        """Whether the chain has earlier generations."""
        return self._generation > 0

    async def still_mine(self) -> bool:
        """Whether this replica may act. It costs no request unless the heartbeat has lapsed.

        After a lapse, another replica may be about to take over. Competing with it for the next
        generation is the only way to be sure.
        """
        heartbeat = self._claims.heartbeat
        if not self._lost and not heartbeat.unbroken_since(self._epoch):
            epoch = await heartbeat.epoch()
            if await self._claims.extend(
                self._key, self._record, self._generation + 1, self._first_etag
            ):
                self._generation, self._epoch = self._generation + 1, epoch
            else:
                self._lost = True
        return not self._lost

    async def starting(self) -> bool:
        """Record that the file is about to run. False if the claim is lost."""
        if not await self.still_mine():
            return False
        heartbeat = self._claims.heartbeat
        heartbeat.running.add(self._record.chain)
        try:
            await heartbeat.beat()
            if await self.still_mine():
                return True
        except Error:
            heartbeat.running.discard(self._record.chain)
            raise
        heartbeat.running.discard(self._record.chain)
        return False

    async def ended(self, owed: Ending | None) -> None:
        """Note that the handler has ended. The beat that starts the next one stores this."""
        heartbeat = self._claims.heartbeat
        heartbeat.running.discard(self._record.chain)
        if owed is not None:
            heartbeat.ended[self._record.chain] = owed
        if self.history.deaths or self.history.alone:
            await heartbeat.try_beat()

    async def note_action_owed(self, outcome: Ending) -> None:
        """Store that the action failed, so that no replica runs the handler again."""
        if self.noted is not outcome:
            await self._note(
                FileRecord(self._record.path, self._record.version, outcome), "handled"
            )

    async def note_deferral(self, seconds: float) -> None:
        """Store that no replica is to deliver this version for so long."""
        until = self._claims.records.client.now().timestamp() + min(seconds, _LONGEST_DEFERRAL)
        note = NoteRecord(self._record.path, self._record.version, Ending.DEFERRED, until)
        await self._note(note, "deferred")

    async def _note(self, note: FileRecord, what: str) -> None:
        try:
            await self._claims.records.write("owed", self._note_name(), note)
        except Error as error:
            self._claims.log.trouble(f"record that {note.path!r} was {what}", error)

    async def remove_note(self) -> None:
        """Remove the note of a failed action, now that it has succeeded."""
        try:
            if self.noted:
                await self._claims.records.delete("owed", self._note_name())
        except Error as error:
            self._claims.log.trouble(f"remove the note on {self._record.path!r}", error)

    async def release(self) -> None:
        """End the claim. If that fails, it times out, or this replica takes it up again."""
        claims, chain = self._claims, self._record.chain
        claims.heartbeat.running.discard(chain)
        task = asyncio.current_task()
        try:
            # A listener that gives up on an outage must not wait for it again here.
            if not (task and task.cancelling()) and await self.still_mine():
                await claims.records.delete("claims", self._key, if_match=self._first_etag)
                for generation in range(1, self._generation + 1):
                    await claims.records.delete("claims", _name(self._key, chain, generation))
        except Error as error:
            claims.left_behind = True
            claims.log.trouble(f"release the claim on {self._record.path!r}", error)
        finally:
            claims.heartbeat.ended.pop(chain, None)
            claims.in_use.discard(self._key)

    def _note_name(self) -> str:
        return file_record_name(self._key, self._record.version)


@attrs.define
class Claims:
    """One replica's access to the group's claims.

    Attributes:
        left_behind: Set on meeting a claim that someone may have to sweep.
        in_use: The keys that a delivery or the sweep is claiming or holds. A replica takes over
            its own claims at once, so these two must keep out of each other's way.
    """

    records: Records
    heartbeat: Heartbeat
    log: ListenerLog
    left_behind: bool = False
    in_use: set[str] = attrs.Factory(set)

    async def first(self, key: str) -> Stored[ClaimRecord] | None:
        """The first record of the claim on a path, if it is claimed."""
        return await self.records.read("claims", key, ClaimRecord)

    async def take(
        self, key: str, path: str, version: str, first: Stored[ClaimRecord] | None
    ) -> Claim | None:
        """Claim a path, or take over the claim that `first` begins. `None` if another has it."""
        heartbeat = self.heartbeat
        wanted = ClaimRecord(
            path, version, secrets.token_hex(8), heartbeat.owner, heartbeat.timeout
        )
        if first is not None:
            self.left_behind = True
            return await self._take_over(key, wanted, first)
        epoch = await heartbeat.epoch()
        try:
            written = await self.records.write("claims", key, wanted, overwrite=False)
        except _NOT_WON:
            self.left_behind = True
            return None
        return Claim(self, key, wanted, written.etag, epoch)

    async def extend(self, key: str, record: ClaimRecord, generation: int, first_etag: str) -> bool:
        """Write a later generation. True if that won, and the chain has not ended meanwhile."""
        name = _name(key, record.chain, generation)
        try:
            await self.records.write("claims", name, record, overwrite=False)
        except _NOT_WON:
            return False
        first = await self.first(key)
        if first and first.info.etag == first_etag and chain_of(first) == record.chain:
            return True
        await self.records.delete("claims", name)
        return False

    async def _take_over(
        self, key: str, wanted: ClaimRecord, first: Stored[ClaimRecord]
    ) -> Claim | None:
        chain, latest, generation = chain_of(first), first, 0
        earlier: list[ClaimRecord] = []
        while True:
            earlier += [latest.record] if latest.record else []
            mine = latest.record is not None and latest.record.owner == wanted.owner
            timeout = latest.record.timeout if latest.record else wanted.timeout
            if not mine and self.records.silent_for(latest.info) < timeout:
                return None
            following = _name(key, chain, generation + 1)
            if (found := await self.records.read("claims", following, ClaimRecord)) is None:
                break
            latest, generation = found, generation + 1
        silent: dict[str, ReplicaRecord] = {}
        others = {each.owner: each.timeout for each in earlier if each.owner != wanted.owner}
        for owner, timeout in others.items():
            if (beat := await self.records.read("replicas", owner, ReplicaRecord)) is None:
                continue
            if self.records.silent_for(beat.info) >= timeout:
                silent[owner] = beat.record or ReplicaRecord(0)
            elif latest.record is not None and owner == latest.record.owner:
                return None
        history = history_of(wanted.version, earlier, silent)
        record = attrs.evolve(wanted, chain=chain, owed=history.owed)
        epoch = await self.heartbeat.epoch()
        if not await self.extend(key, record, generation + 1, first.info.etag):
            return None
        return Claim(
            self, key, record, first.info.etag, epoch, generation + 1, history, history.owed
        )


def chain_of(first: Stored[ClaimRecord]) -> str:
    """The chain that a first record begins. All replicas give a damaged one the same."""
    return first.record.chain if first.record else digest(first.info.etag)


def _name(key: str, chain: str, generation: int) -> str:
    return f"{key}.{chain}.{generation}"
