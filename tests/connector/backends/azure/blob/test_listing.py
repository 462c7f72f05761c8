"""A page gives the same entries wherever it is sliced."""

import pickle
from datetime import UTC, datetime
from html import escape

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import storeconn
from storeconn import FileInfo
from storeconn.connector.backends.azure.blob import listing
from storeconn.connector.backends.protocol import directory

WHEN = datetime(2027, 1, 2, 3, 4, 5, tzinfo=UTC)
texts = st.sampled_from(["a", "é b", "</Blob><Blob>", "<CopyStatus>", "&"])
blobs = st.builds(
    FileInfo,
    container=st.just("c"),
    path=texts,
    size=st.integers(1, 10**12),
    etag=st.just('"0x1"'),
    last_modified=st.just(WHEN),
    is_dir=st.just(False),
    content_type=st.none() | texts,
    metadata=st.dictionaries(st.sampled_from(["Blob", "Name", "CopyStatus"]), texts),
    may_grow=st.booleans(),
    copy_status=st.sampled_from([None, None, "pending"]),
)
entries = st.lists(blobs | texts.map(lambda name: directory("c", f"{name}/")), max_size=12)


def row(info):
    name = f"<Name>root/{escape(info.path)}</Name>"
    if info.is_dir:
        return f"<BlobPrefix>{name}</BlobPrefix>"
    copy = f"<CopyStatus>{info.copy_status}</CopyStatus>" * bool(info.copy_status)
    pairs = "".join(f"<{key}>{escape(value)}</{key}>" for key, value in info.metadata.items())
    return (
        f"<Blob>{name}<Properties><Last-Modified>Sat, 02 Jan 2027 03:04:05 GMT</Last-Modified>"
        f"<Etag>0x1</Etag><Content-Length>{info.size}</Content-Length>"
        f"<Content-Type>{escape(info.content_type or '')}</Content-Type>"
        f"<BlobType>{'AppendBlob' if info.may_grow else 'BlockBlob'}</BlobType>{copy}"
        f"</Properties><Metadata>{pairs}</Metadata></Blob>"
    )


def page(infos):
    return (
        '\ufeff<?xml version="1.0" encoding="utf-8"?><EnumerationResults ContainerName="c">'
        f"<Prefix>root/</Prefix><Blobs>{''.join(map(row, infos))}</Blobs><NextMarker />"
        "</EnumerationResults>"
    ).encode()


def parse(body, slice_size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(listing, "_SLICE", slice_size)
        return [info for batch in listing.parse(body, "c", "root/", "") for info in batch]


@given(entries, st.integers(1, 2000))
@settings(derandomize=True, deadline=None)
def test_every_entry_comes_whole(infos, slice_size):
    found = parse(page(infos), slice_size)
    expected = sorted(infos, key=lambda info: info.is_dir)
    assert [(each, each.copy_status) for each in found] == [(e, e.copy_status) for e in expected]


@given(entries, st.integers(1, 2000), st.floats(0, 0.999))
@settings(derandomize=True, deadline=None)
def test_a_page_that_is_cut_short_is_an_error(infos, slice_size, share):
    body = page(infos)
    with pytest.raises(storeconn.ServiceError, match="malformed"):
        parse(body[: int(len(body) * share)], slice_size)


def test_a_listed_entry_is_an_ordinary_frozen_record():
    made = FileInfo("c", "a", 1, '"0x1"', WHEN, metadata={})
    [found] = parse(page([made]), 1)
    assert {found, pickle.loads(pickle.dumps(found))} == {made}
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        found.size = 2
