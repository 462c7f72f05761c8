"""Reading a page as text gives what the XML parser gives, be it records or an error."""

import random

import attrs
import pytest

import storeconn
from storeconn.connector.backends.azure.blob import listing, uniform_page

DATE = "Sat, 02 Jan 2027 03:04:05 GMT"
TEXTS = ["a", "é b", " ", "😀", "'\"", "\x85\u2028", "x/", "%41"]
NAMES = [*TEXTS, "R&amp;D", "&amp;amp;&amp;"]
HEADERS = ["a", " ", "'\"", "x/", "%41", "~"]
PROPERTIES = {
    "Last-Modified": [DATE],
    "Etag": ["0x1", '"0x2"'],
    "Content-Length": ["0", "12"],
    "Creation-Time": [DATE, ""],
    "Content-Type": ["", *HEADERS],
    "Content-MD5": ["", "AA=="],
    "Cache-Control": ["", "no-cache"],
    "TagCount": ["", "2"],
    "LastAccessTime": ["", DATE],
    "BlobType": ["BlockBlob", "AppendBlob"],
    "AccessTier": ["Hot", ""],
    "CopyStatus": ["pending", ""],
    "ResourceType": ["file", "directory"],
    "Unheard-Of": HEADERS,
}
KEYS = ["a", "Blob", "Name", "Metadata", "hdi_isfolder", "storeconn_id"]
DAMAGE = [
    *(b"", b"<", b">", b"&", b"&amp;", b"&#65;", b"]]>", b"\r", b"\n", b"\t", b"\0", b"\xff", b"/"),
    *(b"\xef\xbf\xbf", b"\xed\xa0\x80", b"<!--", b"-->", b"<!-- a -->", b"<![CDATA[a]]>", b"<?a?>"),
    *(b' Encoded="true"', b' xmlns="a"', b"<Blob>", b"</Blob>", b"<Blob />", b"</Blobs><Blobs>"),
    *(b"<Etag>0x3</Etag>", b"<Name>b</Name>", b"<Metadata><b>c</b></Metadata>", b"<Properties />"),
    *("é".encode(), "😀".encode(), b"\x7f", "\ufeff".encode()),
    *(b"<BlobPrefix><Name>root/d/</Name></BlobPrefix>", b"<Tags><TagSet /></Tags>"),
]


def page(chance):
    def element(tag, text):
        return f"<{tag}>{text}</{tag}>" if text or chance.random() < 0.2 else f"<{tag} />"

    def blob():
        own = [tag for tag in tags if tag not in optional or chance.random() < 0.5]
        properties = "".join(element(tag, chance.choice(PROPERTIES[tag])) for tag in own)
        keys = chance.sample(KEYS, chance.choice([0, 0, 1, 3]))
        pairs = "".join(element(key, chance.choice(["", "true", *TEXTS])) for key in keys)
        version = element("VersionId", chance.choice(["", "2027"]))
        version *= chance.random() < versioned
        metadata = element("Metadata", pairs) * (chance.random() < 0.8)
        return (
            f"<Blob><Name>root/{chance.choice(NAMES)}</Name>{version}"
            f"<Properties>{properties}</Properties>{metadata}<OrMetadata/></Blob>"
        )

    tags = [*PROPERTIES][:3] + chance.sample([*PROPERTIES][3:], chance.randrange(9))
    optional = tags[3 : chance.choice([3, 12])]
    chance.shuffle(tags)
    versioned = chance.choice([0, 0.5, 1])
    blobs = "".join(blob() for _ in range(chance.randint(1, 5)))
    return (
        '\ufeff<?xml version="1.0" encoding="utf-8"?><EnumerationResults ContainerName="c">'
        f"<Prefix>root/</Prefix><Marker /><Blobs>{blobs}</Blobs><NextMarker /></EnumerationResults>"
    ).encode()


def outcome(body, slice_size, *, as_text):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(listing, "_SLICE", slice_size)
        patch.setattr(listing, "_WORTH_A_PATTERN", 0 if as_text else len(body) + 1)
        try:
            batches = listing.parse(body, "c", "root/", "")
            return [attrs.astuple(info) for batch in batches for info in batch]
        except storeconn.ServiceError:
            return "refused"


@pytest.mark.parametrize("seed", range(40))
def test_text_and_tree_agree_on_sound_and_damaged_pages(seed):
    chance = random.Random(seed)
    sound = page(chance)
    assert uniform_page.read(sound, frozenset(), set())
    assert outcome(sound, 10**6, as_text=True) == outcome(sound, 10**6, as_text=False) != "refused"
    edges = [at + step for at, byte in enumerate(sound) if byte == ord(">") for step in (0, 1, 1)]
    for _ in range(50):
        at = chance.choice(edges) if chance.random() < 0.8 else chance.randrange(len(sound))
        body = sound[:at] + chance.choice(DAMAGE) + sound[at + chance.choice([0, 0, 0, 1, 9]) :]
        size = chance.choice([1, 600, 10**6])
        assert outcome(body, size, as_text=True) == outcome(body, size, as_text=False), body


@pytest.mark.parametrize(
    "orders",
    [
        ["<Etag>1</Etag><BlobType>a</BlobType>", "<BlobType>a</BlobType><Etag>1</Etag>"],
        ["<Etag>1</Etag><Etag>2</Etag>"],
        [f"<Field{number} />" for number in range(100)],
    ],
)
def test_layouts_that_conflict_or_are_many_are_left_to_the_parser(orders):
    blobs = "".join(f"<Blob><Name>a</Name><Properties>{row}</Properties></Blob>" for row in orders)
    body = f"<EnumerationResults><Blobs>{blobs}</Blobs></EnumerationResults>".encode()
    assert uniform_page.read(body, frozenset(), set()) is None


def test_a_page_in_another_encoding_is_left_to_the_parser():
    body = page(random.Random(0)).removeprefix("\ufeff".encode()).replace(b"utf-8", b"iso-8859-1")
    assert uniform_page.read(body, frozenset(), set()) is None
