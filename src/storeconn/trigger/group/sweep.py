"""Removes the claims and heartbeats that other replicas left behind."""

from storeconn.concurrency import tasks
from storeconn.connector import AsyncClient
from storeconn.trigger.group.claims import Claims, chain_of
from storeconn.trigger.group.receipts import Receipts
from storeconn.trigger.records import ClaimRecord, ReplicaRecord, Stored


async def sweep_claims(claims: Claims, receipts: Receipts, source: AsyncClient) -> bool:
    """Sweep, and say whether another replica's heartbeat remains, to be looked at again."""
    records = claims.records
    # Replicas first: one that is found silent made its claims before the second listing.
    replicas = await records.names("replicas") - {claims.heartbeat.owner}
    names = await records.names("claims")
    chains: set[str] = set()

    async def is_finished(record: ClaimRecord) -> bool:
        is_remembered = await receipts.knows(record.path, record.version)
        return is_remembered or not await source.exists(record.path)

    async def end(key: str, path: str, version: str, first: Stored[ClaimRecord]) -> bool:
        claims.in_use.add(key)
        try:
            claim = await claims.take(key, path, version, first)
            if claim is not None:
                await claim.release()
            return claim is not None
        finally:
            claims.in_use.discard(key)

    async def end_if_abandoned(key: str) -> None:
        if (first := await claims.first(key)) is None:
            return
        record = first.record
        if record is None or await is_finished(record):
            path, version = (record.path, record.version) if record else (key, "")
            if key not in claims.in_use and await end(key, path, version, first):
                return
        chains.add(chain_of(first))

    await tasks.each({name.partition(".")[0] for name in names}, end_if_abandoned)
    ended = [name for name in names if "." in name and name.split(".")[1] not in chains]
    await tasks.each(ended, lambda name: records.delete("claims", name))
    silent = {
        owner: stored.info.etag
        for owner, stored in (await records.read_each("replicas", replicas, ReplicaRecord)).items()
        if records.silent_for(stored.info) >= (stored.record or claims.heartbeat).timeout
    }
    # A silent heartbeat is the evidence of a death, for as long as its owner's claims last.
    left = await records.read_each("claims", names if silent else (), ClaimRecord)
    unneeded = silent.keys() - {each.record.owner for each in left.values() if each.record}
    await tasks.each(unneeded, lambda name: records.delete("replicas", name, if_match=silent[name]))
    return bool(replicas - unneeded)
