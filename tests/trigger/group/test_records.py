"""Whatever a group's records hold, only our own errors come out and no file is lost."""

import json
import math
import os
import tempfile
from pathlib import Path

import attrs
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import storeconn
from storeconn import DELETE, ConfigError, RetryLater
from storeconn.trigger.discovery.readiness import version_of
from storeconn.trigger.records import (
    ClaimRecord,
    FileRecord,
    NoteRecord,
    QueueRecord,
    ReplicaRecord,
    digest,
    file_record_name,
    parse,
)
from tests.trigger.kit import only, records, watch

CLAIM = ClaimRecord("in/a.txt", "v1", "c1", "dead", 1)
NOTE = FileRecord("in/a.txt", "v1")
RECORDS = [CLAIM, NOTE, ReplicaRecord(1, ["c1"]), QueueRecord({"in/a.txt": 1})]

seeded = settings(
    derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=8)
    | st.sampled_from([2, 3, 10**400, "", "in", "in/../..", "in/\0", "\udce9", "deferred"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("in/a.txt"), inner),
    max_leaves=3,
)


def stored(record, **changes):
    return json.dumps({"format": 1, **attrs.asdict(record), **changes}).encode()


def damaged(record):
    """The record whole, with one field changed, cut short, or replaced."""
    fields = st.sampled_from(["format", *attrs.fields_dict(type(record))])
    return st.one_of(
        st.just(stored(record)),
        st.builds(lambda field, value: stored(record, **{field: value}), fields, values),
        st.integers(0, 60).map(lambda length: stored(record)[:length]),
        st.binary(max_size=20) | st.sampled_from([b"[" * 100_000, stored(record, format=2)]),
    )


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: type(record).__name__)
@seeded
@given(data=st.data())
def test_a_damaged_record_parses_to_nothing_or_to_something_safe(record, data):
    raw = data.draw(damaged(record))
    try:
        found = parse("record", raw, type(record))
    except ConfigError:
        assert json.loads(raw)["format"] != 1
        return
    if isinstance(found, ClaimRecord):
        assert (found.chain + found.owner).isalnum()
    assert 0 <= getattr(found, "timeout", 0) < math.inf
    assert all(place + 0.001 > place for place in getattr(found, "places", {}).values())


def test_a_name_that_is_not_utf8_survives_in_a_record():
    claim = attrs.evolve(CLAIM, path="in/caf\udce9.txt")
    assert parse("record", stored(claim), ClaimRecord) == claim


@settings(seeded, max_examples=30)
@given(data=st.data())
def test_no_record_makes_a_poll_raise_or_delete_a_file_unhandled(data):
    with tempfile.TemporaryDirectory() as folder, storeconn.connect(folder) as store:
        version, key = version_of(store.write("in/a.txt", "a.txt")), digest("in/a.txt")
        store.write("in/b.txt", "b.txt")
        claim = attrs.evolve(CLAIM, version=version)
        left = {
            f"claims/{key}": claim,
            f"claims/{key}.c1.1": claim,
            f"claims/{digest('in/gone.txt')}": CLAIM,
            "replicas/dead": ReplicaRecord(1, ["c1"]),
            f"owed/{file_record_name(key, version)}": attrs.evolve(NOTE, version=version),
            f"receipts/{file_record_name(key, 'v1')}": NOTE,
            f"queues/{digest('in')}": QueueRecord({"in/a.txt": 1}),
        }
        for name, record in left.items():
            path = f".storeconn/g/{name}"
            store.upload(path, data.draw(damaged(record), label=name))
            os.utime(Path(folder, path), (1, 1))
        listener, got, errors = watch(store, group="g", max_files_per_poll=1), [], []
        listener.on_text(after_process=DELETE, after_error=DELETE)(got.append)
        listener.on_error(after_process=DELETE)(errors.append)
        listener.poll()
        listener.poll()
        assert "b.txt" in got
        assert sorted([*got, *os.listdir(Path(folder, "in"))]) == ["a.txt", "b.txt"]
        assert all(isinstance(error, storeconn.Error) for error in errors)


def test_a_note_in_format_1_reads_as_one_that_defers_nothing():
    raw = b'{"format": 1, "path": "in/a.txt", "version": "v1", "owed": "handled"}'
    assert attrs.astuple(parse("note", raw, NoteRecord)) == ("in/a.txt", "v1", "handled", 0)
    with pytest.raises(ConfigError, match="format 3"):
        parse("note", raw.replace(b": 1", b": 3"), NoteRecord)


@only("local")
def test_a_deferral_is_stored_in_format_2_and_swept_with_its_file(place, store):
    def poll():
        listener = watch(store, group="g")

        @listener.on_text
        def later(text):
            raise RetryLater(after=3600)

        listener.poll()

    place.put("in/a.txt", "x")
    poll()
    assert [json.loads(place.get(path))["format"] for path in records(place)] == [2]
    store.delete("in/a.txt")
    poll()
    assert records(place) == []
