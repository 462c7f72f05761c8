"""Each way to use storeconn, and a peer, doing the same things. One that lacks a method lacks that.

A method takes the paths of the files in `data/`, and gives what shows that it did the work.
Files are taken `AT_ONCE` at a time, unless the interface has a call for many.
"""

import asyncio
import csv
import io
import json
import os
import subprocess
import sys
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from functools import partial

import attrs
import cattrs
import fsspec

import storeconn
from tests.benchmarks.rig.content import KIB, MIB, pieces, shift
from tests.benchmarks.rig.contestants import for_each
from tests.benchmarks.rig.rivals import Obstore

AT_ONCE = 16
PIECE = 64 * KIB


@attrs.define
class Order:
    order_id: str
    customer: str
    quantity: int
    price: Decimal
    due: date


def orders(count):
    names = ("Acme", "Müller, Söhne & Co", "Globex")
    return [
        Order(f"A{n}", names[n % 3], n % 7, Decimal(n % 9999).scaleb(-2), date(2027, 1, 1 + n % 28))
        for n in range(count)
    ]


def quantity(rows):
    return sum(row.quantity for row in rows)


def checksum(chunks):
    value = 0
    for chunk in chunks:
        value = zlib.crc32(chunk, value)
    return value


def in_pieces(path, size, start=0):
    return pieces(shift(path) + start, size, PIECE)


def _into(format):
    return Order if format == "csv" else list[Order]


def _threads(call, paths):
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return list(pool.map(call, paths))


def _tasks(call, paths):
    return for_each(call, paths, AT_ONCE)


class Async:
    name = "async"

    def __init__(self, account, service):
        self.store = storeconn.connect(
            account.url(service), connection_string=account.connection_string
        )
        self.client = self.store.aio

    async def warm_up(self, path):
        await self.client.download(path)

    async def close(self):
        await self.client.close()

    async def read(self, paths, size):
        async def one(path):
            value = 0
            async with await self.client.open(path) as file:
                while chunk := await file.read(PIECE):
                    value = zlib.crc32(chunk, value)
            return value

        return await _tasks(one, paths)

    async def write(self, paths, size):
        async def one(path):
            async with await self.client.open(path, "wb") as file:
                for piece in in_pieces(path, size):
                    await file.write(piece)

        await _tasks(one, paths)

    async def append(self, paths, size):
        await _tasks(lambda path: self.client.append(path, in_pieces(path, size, size)), paths)

    async def delete(self, paths):
        await self.client.delete_many(paths)

    async def move(self, paths):
        await self.client.move("data", "moved", recursive=True)

    async def glob(self, pattern):
        return len([file async for file in self.client.glob(pattern)])

    async def parse(self, paths, format):
        async def one(path):
            rows = await self.client.read(path, format, into=_into(format))
            return sum([row.quantity async for row in rows]) if format == "csv" else quantity(rows)

        return sum(await _tasks(one, paths))

    async def dump(self, paths, format, rows):
        await _tasks(lambda path: self.client.write(path, rows, format), paths)


class Blocking:
    name = "blocking"

    def __init__(self, account, service):
        self.store = Async(account, service).store
        self.open = self.store.open

    async def warm_up(self, path):
        with self.open(path, "rb"):
            pass

    async def close(self):
        self.store.close()

    async def read(self, paths, size):
        def one(path):
            with self.open(path, "rb") as file:
                return checksum(iter(partial(file.read, PIECE), b""))

        return _threads(one, paths)

    async def write(self, paths, size):
        def one(path):
            with self.open(path, "wb") as file:
                file.writelines(in_pieces(path, size))

        _threads(one, paths)

    async def append(self, paths, size):
        _threads(lambda path: self.store.append(path, in_pieces(path, size, size)), paths)

    async def delete(self, paths):
        self.store.delete_many(paths)

    async def move(self, paths):
        self.store.move("data", "moved", recursive=True)

    async def glob(self, pattern):
        return len(list(self.store.glob(pattern)))

    async def parse(self, paths, format):
        read = partial(self.store.read, format=format, into=_into(format))
        return sum(_threads(lambda path: quantity(read(path)), paths))

    async def dump(self, paths, format, rows):
        _threads(lambda path: self.store.write(path, rows, format), paths)


class Listening:
    """One poll, which also lists the folder and, on a share, asks whether each file is whole."""

    name = "listener"
    __init__, warm_up, close = Blocking.__init__, Blocking.warm_up, Blocking.close

    def _poll(self, kind, handler, **options):
        listener = storeconn.Listener(self.store, "data", concurrency=AT_ONCE, settle=0)
        getattr(listener, f"on_{kind}")(handler, **options)
        listener.poll()

    async def read(self, paths, size):
        found = {}

        def handler(chunks: Iterator[bytes], file: storeconn.FileInfo):
            found[file.path] = checksum(chunks)

        self._poll("file", handler)
        return [found[path] for path in paths]

    async def parse(self, paths, format):
        found = []

        def streamed(rows: Iterator[Order]):
            found.append(quantity(rows))

        def whole(rows: list[Order]):
            found.append(quantity(rows))

        self._poll(format, streamed if format == "csv" else whole)
        return sum(found)

    async def delete(self, paths):
        self._poll("file", _unread, after_process=storeconn.DELETE)

    async def move(self, paths):
        self._poll("file", _unread, after_process=storeconn.Move("moved"))


def _unread(chunks: Iterator[bytes]):
    pass


class Fsspec:
    name = "fsspec"
    warm_up, read, write = Blocking.warm_up, Blocking.read, Blocking.write

    def __init__(self, account, service):
        self.root = f"{account.container}/"
        self.fs = fsspec.filesystem(
            account.url(service).partition(":")[0],
            connection_string=account.connection_string,
            skip_instance_cache=True,
        )

    def open(self, path, mode):
        return self.fs.open(self.root + path, mode)

    async def close(self):
        self.fs.client.blocking.close()

    async def append(self, paths, size):
        def one(path):
            with self.open(path, "ab") as file:
                file.writelines(in_pieces(path, size, size))

        _threads(one, paths)

    async def delete(self, paths):
        self.fs.rm([self.root + path for path in paths])

    async def move(self, paths):
        self.fs.mv(f"{self.root}data", f"{self.root}moved", recursive=True)

    async def glob(self, pattern):
        return len(self.fs.glob(self.root + pattern))

    async def parse(self, paths, format):
        def one(path):
            with self.open(path, "rb") as file:
                return quantity(storeconn.parse(file, format, into=_into(format)))

        return sum(_threads(one, paths))

    async def dump(self, paths, format, rows):
        _threads(lambda path: self.fs.pipe(self.root + path, storeconn.dump(rows, format)), paths)


class Command:
    """One command for all the files. It has no types, so it prints the rows as JSON."""

    name = "command"

    def __init__(self, account, service):
        self.url = account.url(service)
        self._environment = os.environ | {
            "AZURE_STORAGE_CONNECTION_STRING": account.connection_string
        }

    def _run(self, *words, use=lambda process: process.stdout.read()):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command = [sys.executable, "-m", "storeconn", *words]
        with subprocess.Popen(command, env=self._environment, **pipes) as process:
            result = use(process)
        assert not process.returncode
        return result

    async def warm_up(self, path):
        pass

    async def close(self):
        pass

    async def read(self, paths, size):
        def use(process):
            steps = [PIECE] * (size // PIECE) + [size % PIECE]
            return [checksum(map(process.stdout.read, steps)) for _ in paths]

        return self._run("cat", f"{self.url}/data/*", use=use)

    async def write(self, paths, size):
        if len(paths) > 1:
            raise NotImplementedError

        def use(process):
            process.stdin.writelines(in_pieces(paths[0], size))

        self._run("cp", "-q", "-", f"{self.url}/{paths[0]}", use=use)

    async def delete(self, paths):
        self._run("rm", f"{self.url}/data/*")

    async def move(self, paths):
        self._run("mv", "-qr", f"{self.url}/data/", f"{self.url}/moved")

    async def glob(self, pattern):
        return self._run("ls", f"{self.url}/{pattern}").count(b"\n")

    async def parse(self, paths, format):
        return self._run("cat", "--format", format, f"{self.url}/data/*")


class Peer:
    """obstore, with cattrs for the types. It cannot append, which the Azure SDK does."""

    name = "peer"

    def __init__(self, account, service):
        from azure.storage.blob import aio

        self.store = Obstore(account, service).store
        self.sdk = aio.ContainerClient.from_connection_string(
            account.connection_string, account.container
        )
        self.types = cattrs.Converter()
        self.types.register_structure_hook(Decimal, lambda text, _: Decimal(text))
        self.types.register_structure_hook(date, lambda text, _: date.fromisoformat(text))
        self.types.register_unstructure_hook(Decimal, str)
        self.types.register_unstructure_hook(date, date.isoformat)

    async def warm_up(self, path):
        await asyncio.gather(self.store.head_async(path), self.sdk.get_blob_client(path).exists())

    async def close(self):
        await self.sdk.close()

    async def _get(self, path):
        return bytes(await (await self.store.get_async(path)).bytes_async())

    async def read(self, paths, size):
        async def one(path):
            starts = range(0, size, 8 * MIB)
            parts = partial(self.store.get_range_async, path, length=min(size, 8 * MIB))
            return checksum(await _tasks(lambda start: parts(start=start), starts))

        return await _tasks(one, paths)

    async def write(self, paths, size):
        await _tasks(lambda path: self.store.put_async(path, in_pieces(path, size)), paths)

    async def append(self, paths, size):
        def one(path):
            data = b"".join(in_pieces(path, size, size))
            return self.sdk.get_blob_client(path).append_block(data)

        await _tasks(one, paths)

    async def delete(self, paths):
        await self.store.delete_async(paths)

    async def move(self, paths):
        await for_each(lambda p: self.store.rename_async(p, p.replace("data", "moved")), paths)

    async def glob(self, pattern):
        return sum(map(len, self.store.list("data", chunk_size=5000)))

    async def parse(self, paths, format):
        async def one(path):
            text = (await self._get(path)).decode()
            rows = csv.DictReader(io.StringIO(text)) if format == "csv" else json.loads(text)
            return quantity(self.types.structure(rows, list[Order]))

        return sum(await _tasks(one, paths))

    async def dump(self, paths, format, rows):
        def one(path):
            plain, text = self.types.unstructure(rows), io.StringIO()
            if format == "csv":
                writer = csv.DictWriter(text, list(plain[0]))
                writer.writeheader()
                writer.writerows(plain)
            else:
                text.write(json.dumps(plain, ensure_ascii=False, separators=(",", ":")))
            return self.store.put_async(path, text.getvalue().encode())

        await _tasks(one, paths)


INTERFACES = (Async, Blocking, Listening, Fsspec, Command, Peer)
