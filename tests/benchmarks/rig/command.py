"""The command and short scripts as contestants. Their times include starting Python."""

import json
import os
import subprocess
import sys

from tests.benchmarks.rig.content import tally
from tests.benchmarks.rig.contestants import Contestant


class Program(Contestant):
    def __init__(self, account, service):
        self._url, self._container, self._service = account.url(service), account.container, service
        self._environment = os.environ | {
            "AZURE_STORAGE_CONNECTION_STRING": account.connection_string
        }

    def _python(self, *arguments):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(
            command, env=self._environment, stdout=subprocess.PIPE, check=True
        ).stdout


class Script(Program):
    name = "storeconn script"
    is_peer = False

    async def read(self, path):
        call = f"storeconn.connect({self._url!r}).download({path!r})"
        return self._python("-c", f"import sys, storeconn; sys.stdout.buffer.write({call})")


class SdkScript(Program):
    name = "Azure SDK script"

    async def read(self, path):
        package, client, call = {
            "blob": ("blob", "BlobClient", "download_blob"),
            "files": ("fileshare", "ShareFileClient", "download_file"),
        }[self._service]
        return self._python(
            "-c",
            f"import os, sys; from azure.storage.{package} import {client} as Client\n"
            "secret = os.environ['AZURE_STORAGE_CONNECTION_STRING']\n"
            f"file = Client.from_connection_string(secret, {self._container!r}, {path!r})\n"
            f"sys.stdout.buffer.write(file.{call}().readall())",
        )


class Command(Program):
    name = "storeconn command"
    is_peer = False

    def _run(self, *arguments):
        return self._python("-m", "storeconn", *arguments)

    async def list(self, folder):
        lines = self._run("ls", "-r", "--json", f"{self._url}/{folder}/").splitlines()
        return tally((file["name"], file["size"]) for file in map(json.loads, lines))

    async def download(self, path, local):
        self._run("cp", "-q", f"{self._url}/{path}", local)

    async def upload(self, local, path):
        self._run("cp", "-q", local, f"{self._url}/{path}")

    async def download_tree(self, folder, local):
        self._run("cp", "-qr", f"{self._url}/{folder}/", local / folder)

    async def read(self, path):
        return self._run("cat", f"{self._url}/{path}")
