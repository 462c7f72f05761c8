"""Each library doing each job the best way it offers. Only storeconn keeps its default settings.

A contestant imports its library when it is made, so that a process holds just that one. Each is
given a key and a loopback endpoint, and so never looks for credentials.
"""

import asyncio
import pathlib
from concurrent.futures import ThreadPoolExecutor

from tests.benchmarks.rig.content import MIB

THREADS = 16
IN_FLIGHT = 128


async def for_each(call, paths, in_flight=IN_FLIGHT):
    """The results of an async call on each path, in any order."""
    waiting, results = iter(paths), []

    async def work():
        for path in waiting:
            results.append(await call(path))

    await asyncio.gather(*(work() for _ in range(in_flight)))
    return results


def tally(sizes):
    files = total = 0
    for size in sizes:
        files, total = files + 1, total + size
    return files, total


async def tally_async(entries, size_of):
    files = total = 0
    async for entry in entries:
        files, total = files + 1, total + size_of(entry)
    return files, total


class Contestant:
    """`list`, `download`, `upload`, `read` and `write` are each library's own."""

    services = ("blob", "files")
    is_peer = True

    async def read_many(self, paths):
        return await for_each(self.read, paths)

    async def write_many(self, paths, data):
        await for_each(lambda path: self.write(path, data), paths)

    async def download_tree(self, folder, local):
        """For a library without such a call: its quickest listing, then each file in memory."""

        async def fetch(path):
            data = await self.read(path)
            (local / path).parent.mkdir(parents=True, exist_ok=True)
            (local / path).write_bytes(data)

        await for_each(fetch, await self.names(folder))

    async def upload_tree(self, local, folder):
        async def send(file):
            await self.write(file.relative_to(local).as_posix(), file.read_bytes())

        await for_each(send, [file for file in (local / folder).rglob("*") if file.is_file()])

    async def close(self):
        pass


class Storeconn(Contestant):
    name = "storeconn"
    is_peer = False

    def __init__(self, account, service):
        import storeconn

        settings = {"connection_string": account.connection_string}
        self.client = storeconn.connect_async(account.url(service), **settings)
        self.connect = lambda place: storeconn.connect_async(
            place if isinstance(place, pathlib.Path) else account.url(place),
            **({} if isinstance(place, pathlib.Path) else settings),
        )

    async def list(self, folder):
        return await tally_async(self.client.list(f"{folder}/"), lambda file: file.size)

    async def download(self, path, local):
        await self.client.download_file(path, local)

    async def upload(self, local, path):
        await self.client.upload_file(local, path)

    async def read(self, path):
        return await self.client.download(path)

    async def write(self, path, data):
        await self.client.upload(path, data)

    async def download_tree(self, folder, local):
        async with self.connect(local) as disk:
            await self.client.copy(folder, folder, to=disk, recursive=True)

    async def upload_tree(self, local, folder):
        async with self.connect(local) as disk:
            await disk.copy(folder, folder, to=self.client, recursive=True)

    async def copy_tree(self, folder, service, target):
        async with self.connect(service) as other:
            await self.client.copy(folder, target, to=other, recursive=True)

    async def delete_tree(self, folder):
        await self.client.delete(folder, recursive=True)

    async def close(self):
        await self.client.__aexit__(None, None, None)


class StoreconnBlocking(Contestant):
    name = "storeconn, blocking"
    is_peer = False

    def __init__(self, account, service):
        import storeconn

        self.client = storeconn.connect(
            account.url(service), connection_string=account.connection_string
        )

    async def list(self, folder):
        return tally(file.size for file in self.client.list(f"{folder}/"))

    async def download(self, path, local):
        self.client.download_file(path, local)

    async def upload(self, local, path):
        self.client.upload_file(local, path)

    async def read(self, path):
        return self.client.download(path)

    async def read_many(self, paths):
        with ThreadPoolExecutor(IN_FLIGHT) as pool:
            return list(pool.map(self.client.download, paths))

    async def write_many(self, paths, data):
        with ThreadPoolExecutor(IN_FLIGHT) as pool:
            list(pool.map(lambda path: self.client.upload(path, data), paths))

    async def close(self):
        self.client.__exit__(None, None, None)


class BlobSdk(Contestant):
    name = "Azure SDK"
    services = ("blob",)

    def __init__(self, account, service):
        from azure.storage.blob import ContainerClient, aio

        arguments = (account.connection_string, account.container)
        self.blocking = ContainerClient.from_connection_string(*arguments)
        self.client = aio.ContainerClient.from_connection_string(*arguments)

    async def list(self, folder):
        return tally(blob.size for blob in self.blocking.list_blobs(f"{folder}/"))

    async def names(self, folder):
        return list(self.blocking.list_blob_names(name_starts_with=f"{folder}/"))

    async def download(self, path, local):
        with local.open("wb") as file:
            self.blocking.download_blob(path, max_concurrency=THREADS).readinto(file)

    async def upload(self, local, path):
        with local.open("rb") as file:
            self.blocking.upload_blob(path, file, overwrite=True, max_concurrency=THREADS)

    async def read(self, path):
        return await (await self.client.download_blob(path)).readall()

    async def write(self, path, data):
        await self.client.upload_blob(path, data, overwrite=True)

    async def delete_tree(self, folder):
        names = await self.names(folder)
        batches = [names[at : at + 256] for at in range(0, len(names), 256)]
        await for_each(lambda batch: self.client.delete_blobs(*batch), batches, THREADS)

    async def close(self):
        await self.client.close()


class FilesSdk(Contestant):
    name = "Azure SDK"
    services = ("files",)

    def __init__(self, account, service):
        from azure.storage.fileshare import ShareClient, aio

        arguments = (account.connection_string, account.container)
        self.blocking = ShareClient.from_connection_string(*arguments)
        self.client = aio.ShareClient.from_connection_string(*arguments)

    async def list(self, folder):
        # Names and sizes only, which is its quickest; storeconn also gets times and ETags.
        sizes, level = [], [folder]
        while level:
            below = []

            async def visit(directory, below=below):
                async for entry in self.client.list_directories_and_files(directory):
                    if entry.is_directory:
                        below.append(f"{directory}/{entry.name}")
                    else:
                        sizes.append(entry.size)

            await for_each(visit, level)
            level = below
        return tally(sizes)

    async def download(self, path, local):
        with local.open("wb") as file:
            self.blocking.get_file_client(path).download_file(max_concurrency=THREADS).readinto(
                file
            )

    async def upload(self, local, path):
        with local.open("rb") as file:
            self.blocking.get_file_client(path).upload_file(file, max_concurrency=THREADS)

    async def read(self, path):
        return await (await self.client.get_file_client(path).download_file()).readall()

    async def write(self, path, data):
        await self.client.get_file_client(path).upload_file(data)

    async def close(self):
        await self.client.close()


class Adlfs(Contestant):
    name = "adlfs"
    services = ("blob",)

    def __init__(self, account, service):
        import adlfs

        self.root = f"{account.container}/"
        self.fs = adlfs.AzureBlobFileSystem(connection_string=account.connection_string)

    async def list(self, folder):
        return tally(
            file["size"] for file in self.fs.find(self.root + folder, detail=True).values()
        )

    async def download(self, path, local):
        self.fs.get_file(self.root + path, str(local))

    async def upload(self, local, path):
        self.fs.put_file(str(local), self.root + path)

    async def read(self, path):
        return self.fs.cat_file(self.root + path)

    async def read_many(self, paths):
        # `cat` would look each path up first.
        return self.fs.cat_ranges([self.root + path for path in paths], None, None)

    async def write_many(self, paths, data):
        self.fs.pipe({self.root + path: data for path in paths}, batch_size=IN_FLIGHT)


class Obstore(Contestant):
    name = "obstore"
    services = ("blob",)

    def __init__(self, account, service):
        from obstore.store import AzureStore

        self.store = AzureStore(
            account.container,
            account_name=account.name,
            account_key=account.key,
            endpoint=account.blob_endpoint,
            client_options={"allow_http": True},
        )

    async def list(self, folder):
        pages = self.store.list(folder, chunk_size=5000)
        return tally(file["size"] for page in pages for file in page)

    async def names(self, folder):
        return [file["path"] for page in self.store.list(folder, chunk_size=5000) for file in page]

    async def download(self, path, local):
        size, step = (await self.store.head_async(path))["size"], 8 * MIB
        with local.open("wb") as file:

            async def fetch(start):
                data = await self.store.get_range_async(path, start=start, length=step)
                file.seek(start)
                file.write(data)

            await for_each(fetch, range(0, size, step), THREADS)

    async def upload(self, local, path):
        await self.store.put_async(path, local, chunk_size=8 * MIB, max_concurrency=THREADS)

    async def read(self, path):
        return await (await self.store.get_async(path)).bytes_async()

    async def write(self, path, data):
        await self.store.put_async(path, data)

    async def delete_tree(self, folder):
        await self.store.delete_async(await self.names(folder))


class OpenDal(Contestant):
    name = "OpenDAL"

    def __init__(self, account, service):
        import opendal

        login = {"account_name": account.name, "account_key": account.key, "root": "/"}
        if service == "blob":
            where = {"endpoint": account.blob_endpoint, "container": account.container}
        else:
            where = {"endpoint": account.files_endpoint, "share_name": account.container}
        scheme = "azblob" if service == "blob" else "azfile"
        self.blocking = opendal.Operator(scheme, **where, **login)
        self.operator = self.blocking.to_async_operator()

    async def list(self, folder):
        entries = self.blocking.list(f"{folder}/", recursive=True)
        return tally(e.metadata.content_length for e in entries if not e.path.endswith("/"))

    async def download(self, path, local):
        local.write_bytes(await self.operator.read(path, concurrent=THREADS, chunk=8 * MIB))

    async def upload(self, local, path):
        await self.operator.write(path, local.read_bytes(), concurrent=THREADS, chunk=8 * MIB)

    async def read(self, path):
        return await self.operator.read(path)

    async def write(self, path, data):
        await self.operator.write(path, data)


OURS = (Storeconn, StoreconnBlocking)
SDKS = (BlobSdk, FilesSdk)
RUST = (Obstore, OpenDal)
EVERYONE = (*OURS, *SDKS, Adlfs, *RUST)
