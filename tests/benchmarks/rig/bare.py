"""Our HTTP library alone, which shows how fast any client built on it could be."""

import os

from tests.benchmarks.rig.content import KIB, MIB
from tests.benchmarks.rig.contestants import Contestant, for_each

_PART, _PARALLEL, _PIECE = 32 * MIB, 16, 256 * KIB


class BareAiohttp(Contestant):
    """No rival: it signs nothing, has no timeout or retry, and neither checks nor flushes."""

    name = "aiohttp alone"
    services = ("blob",)
    is_peer = False

    def __init__(self, account, service):
        import aiohttp

        self.session = aiohttp.ClientSession(
            f"{account.blob_endpoint}/{account.container}/",
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=2 * _PIECE,
        )

    async def read(self, path):
        return await (await self.session.get(path)).read()

    async def write(self, path, data, **options):
        (await self.session.put(path, data=data, **options)).release()

    async def download(self, path, local):
        size = int((await self.session.head(path)).headers["Content-Length"])
        with local.open("wb") as file:

            async def fetch(at):
                span = {"x-ms-range": f"bytes={at}-{min(size, at + _PART) - 1}"}
                async for chunk in (await self.session.get(path, headers=span)).content.iter_any():
                    at += os.pwrite(file.fileno(), chunk, at)

            await for_each(fetch, range(0, size, _PART), _PARALLEL)

    async def upload(self, local, path):
        size = local.stat().st_size
        with local.open("rb") as file:

            async def pieces(start, end):
                for at in range(start, end, _PIECE):
                    yield os.pread(file.fileno(), _PIECE, at)

            async def send(at):
                end, block = min(size, at + _PART), f"{at:064d}"
                await self.write(
                    path,
                    pieces(at, end),
                    params={"comp": "block", "blockid": block},
                    headers={"Content-Length": str(end - at)},
                )
                return f"<Latest>{block}</Latest>"

            blocks = "".join(await for_each(send, range(0, size, _PART), _PARALLEL))
        await self.write(path, f"<BlockList>{blocks}</BlockList>", params={"comp": "blocklist"})

    async def close(self):
        await self.session.close()
