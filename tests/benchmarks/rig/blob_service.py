"""Canned replies of Blob and of its queue. Every container exists, and no signature is checked."""

import collections
import itertools
import re
import time
from xml.sax.saxutils import escape

from tests.benchmarks.rig.entries import (
    XML,
    Call,
    Index,
    Refusal,
    copied_part,
    http_date,
    read,
)

_BLOCK_ID = re.compile(rb"<(?:Latest|Uncommitted|Committed)>([^<]*)<")
_SUBREQUEST = re.compile(
    r"Content-ID: *(\d+).*?DELETE (\S+) HTTP/1.1\r\n(.*?)\r\n\r?\n?(?=--)", re.S
)


class BlobService:
    def __init__(self, find_source):
        self._find_source = find_source
        self._containers = collections.defaultdict(Index)
        self._blocks = collections.defaultdict(dict)

    def files(self, container):
        return self._containers[container].by_name.items()

    def find(self, container, path):
        if entry := self._containers[container].by_name.get(path):
            return entry
        raise Refusal(404, "BlobNotFound")

    def seed(self, container, path, entry):
        date = http_date(entry.modified)
        metadata = "".join(f"<{k}>{escape(v)}</{k}>" for k, v in (entry.metadata or {}).items())
        entry.row = (
            f"<Blob><Name>{escape(path)}</Name><Properties><Creation-Time>{date}</Creation-Time>"
            f"<Last-Modified>{date}</Last-Modified><Etag>{entry.etag}</Etag>"
            f"<Content-Length>{entry.size}</Content-Length>"
            f"<Content-Type>{escape(entry.content_type)}</Content-Type><Content-Encoding />"
            "<Content-Language /><Content-CRC64 /><Content-MD5 /><Cache-Control />"
            "<Content-Disposition /><BlobType>BlockBlob</BlobType><AccessTier>Hot</AccessTier>"
            "<AccessTierInferred>true</AccessTierInferred><LeaseStatus>unlocked</LeaseStatus>"
            "<LeaseState>available</LeaseState><ServerEncrypted>true</ServerEncrypted></Properties>"
            f"{f'<Metadata>{metadata}</Metadata>' if metadata else ''}<OrMetadata /></Blob>"
        ).encode()
        self._containers[container].put(path, entry)

    def answer(self, call):
        comp = call.query.get("comp")
        if comp == "batch":
            return self._batch(call)
        if call.container and not call.path:
            if comp == "list":
                return 200, {"Content-Type": "application/xml"}, self._list(call)
            status = {"PUT": 201, "DELETE": 202}.get(call.method, 200)
            return status, {"ETag": '"0x8DE0"', "Last-Modified": http_date(0)}, b""
        match call.method, comp:
            case ("GET" | "HEAD", None | "metadata"):
                entry = self._check(call, self.find(call.container, call.path))
                created = {"x-ms-creation-time": http_date(entry.modified)}
                return read(
                    call, entry, entry.headers() | created | {"x-ms-blob-type": "BlockBlob"}
                )
            case ("PUT", None):
                return self._copy(call) if "x-ms-copy-source" in call.headers else self._put(call)
            case ("PUT", "block"):
                from_url = "x-ms-copy-source" in call.headers
                part = copied_part(call, self._find_source(call)) if from_url else call.body
                self._blocks[call.container, call.path][call.query["blockid"].encode()] = part
                return 201, {}, b""
            case ("PUT", "blocklist"):
                return self._commit(call)
            case ("GET", "blocklist"):
                # As of a blob that one request wrote.
                entry = self.find(call.container, call.path)
                body = XML + b"<BlockList><CommittedBlocks /></BlockList>"
                return 200, entry.version_headers(), body
            case ("PUT", "appendblock"):
                # Any blob passes for an append blob.
                old = self.find(call.container, call.path)
                return self._put(call, [copied_part(call, old), call.body])
            case ("DELETE", None):
                self._check(call, self.find(call.container, call.path))
                self._containers[call.container].remove(call.path)
                return 202, {}, b""
        raise Refusal(501, "NotCanned")

    def _check(self, call, entry):
        wanted = call.headers.get("if-match")
        if wanted and not (entry and wanted.strip('"') in ("*", entry.etag)):
            raise Refusal(412, "ConditionNotMet")
        if entry and call.headers.get("if-none-match") == "*":
            raise Refusal(409, "BlobAlreadyExists")
        return entry

    def _publish(self, call, entry):
        self._check(call, self._containers[call.container].by_name.get(call.path))
        self._blocks.pop((call.container, call.path), None)
        self.seed(call.container, call.path, entry)
        return 201, entry.version_headers(), b""

    def _put(self, call, parts=None):
        parts = [call.body] if parts is None else parts
        entry = call.new_entry(0, "x-ms-blob-content-type")
        for part in parts:
            entry.samples[entry.size] = part.start
            entry.size += part.size
        entry.content = parts[0].content if len(parts) == 1 else None
        return self._publish(call, entry)

    def _commit(self, call):
        staged = self._blocks[call.container, call.path]
        ids = _BLOCK_ID.findall(call.body.start)
        if not staged.keys() >= set(ids):
            raise Refusal(400, "InvalidBlockList")
        return self._put(call, [staged[block] for block in ids])

    def _copy(self, call):
        source = self._find_source(call)
        entry = source.copy(metadata=call.metadata or source.metadata)
        status, headers, _ = self._publish(call, entry)
        if "x-ms-blob-type" in call.headers:
            return status, headers, b""
        entry.copy_id = str(entry.serial)
        return 202, headers | {"x-ms-copy-id": entry.copy_id, "x-ms-copy-status": "success"}, b""

    def _list(self, call):
        index = self._containers[call.container]
        prefix, delimiter = call.query.get("prefix", ""), call.query.get("delimiter")
        at, end, limit = index.span(call.query)
        stop = min(end, at + limit)
        if delimiter and "".join(index.names[at:stop]).count(delimiter) > (
            prefix.count(delimiter) * (stop - at)
        ):
            rows, stop = _one_level(index, prefix, delimiter, range(at, end), limit)
        else:
            rows = [entry.row for entry in index.entries[at:stop]]
        echoed = "".join(
            f"<{tag}>{escape(call.query[tag.lower()])}</{tag}>"
            for tag in ("Prefix", "Marker", "MaxResults", "Delimiter")
            if call.query.get(tag.lower())
        )
        opening = (
            f'<EnumerationResults ServiceEndpoint="http://{call.headers["host"]}/" '
            f'ContainerName="{call.container}">{echoed}<Blobs>'
        ).encode()
        closing = b"</Blobs>%b</EnumerationResults>" % index.next_marker(stop, end)
        return b"".join([XML, opening, *rows, closing])

    def _batch(self, call):
        parts = []
        for number, url, lines in _SUBREQUEST.findall(call.body.start.decode()):
            pairs = (line.partition(":") for line in lines.split("\r\n"))
            headers = {name.lower(): value.strip() for name, _, value in pairs}
            # Some clients leave the account out of a subrequest's path.
            if url.startswith(f"/{call.container}/"):
                url = "/account" + url
            try:
                self.answer(Call("DELETE", url, headers, None))
                outcome = "202 Accepted\r\nx-ms-delete-type-permanent: true"
            except Refusal as refusal:
                outcome = "{} Refused\r\nx-ms-error-code: {}".format(*refusal.args)
            parts.append(
                f"--batchresponse_0\r\nContent-Type: application/http\r\nContent-ID: {number}\r\n"
                f"\r\nHTTP/1.1 {outcome}\r\nx-ms-version: 2026-02-06\r\n\r\n"
            )
        headers = {"Content-Type": "multipart/mixed; boundary=batchresponse_0"}
        return 202, headers, "".join([*parts, "--batchresponse_0--"]).encode()


def _one_level(index, prefix, delimiter, span, limit):
    rows, at = [], span.start
    while at < span.stop and len(rows) < limit:
        name = index.names[at]
        if (cut := name.find(delimiter, len(prefix))) < 0:
            rows.append(index.entries[at].row)
            at += 1
        else:
            folder = name[: cut + len(delimiter)]
            rows.append(f"<BlobPrefix><Name>{escape(folder)}</Name></BlobPrefix>".encode())
            at = index.end_of(folder)
    return rows, at


class QueueService:
    """The queue of events, whatever its name. A hidden message never comes back."""

    def __init__(self):
        self.requests = 0
        self._visible = collections.deque()
        self.hidden = set()
        self._ids = itertools.count()

    def __len__(self):
        return len(self._visible) + len(self.hidden)

    def put(self, text):
        self._visible.append((str(next(self._ids)), text))

    def answer(self, call):
        self.requests += 1
        now, message = http_date(int(time.time())), call.path.removeprefix("messages/")
        if call.method == "GET":
            count = min(int(call.query.get("numofmessages", 1)), len(self._visible))
            taken = [self._visible.popleft() for _ in range(count)]
            self.hidden.update(name for name, _ in taken)
            rows = "".join(
                f"<QueueMessage><MessageId>{name}</MessageId><InsertionTime>{now}</InsertionTime>"
                f"<ExpirationTime>{now}</ExpirationTime><PopReceipt>r</PopReceipt>"
                f"<TimeNextVisible>{now}</TimeNextVisible><DequeueCount>1</DequeueCount>"
                f"<MessageText>{text}</MessageText></QueueMessage>"
                for name, text in taken
            )
            body = f"<QueueMessagesList>{rows}</QueueMessagesList>".encode()
            return 200, {"Content-Type": "application/xml"}, XML + body
        if message not in self.hidden:
            raise Refusal(404, "MessageNotFound")
        if call.method == "DELETE":
            self.hidden.remove(message)
        return 204, {"x-ms-popreceipt": "r", "x-ms-time-next-visible": now}, b""
