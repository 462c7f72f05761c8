"""The `storeconn` command as a contestant. Its times include starting Python."""

import json
import os
import subprocess
import sys

from tests.benchmarks.rig.contestants import Contestant, tally


class Command(Contestant):
    name = "storeconn command"
    is_peer = False

    def __init__(self, account, service):
        self._url = account.url(service)
        self._environment = os.environ | {
            "AZURE_STORAGE_CONNECTION_STRING": account.connection_string
        }

    def _run(self, *arguments):
        command = [sys.executable, "-m", "storeconn", *map(str, arguments)]
        return subprocess.run(
            command, env=self._environment, stdout=subprocess.PIPE, check=True
        ).stdout

    async def list(self, folder):
        lines = self._run("ls", "-r", "--json", f"{self._url}/{folder}/").splitlines()
        return tally(json.loads(line)["size"] for line in lines)

    async def download(self, path, local):
        self._run("cp", "-q", f"{self._url}/{path}", local)

    async def upload(self, local, path):
        self._run("cp", "-q", local, f"{self._url}/{path}")

    async def download_tree(self, folder, local):
        self._run("cp", "-qr", f"{self._url}/{folder}/", local / folder)

    async def read(self, path):
        return self._run("cat", f"{self._url}/{path}")
