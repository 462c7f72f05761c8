"""Help, misuse, errors and the ways in which the program ends."""

import os
import subprocess
import sys

import pytest

from storeconn.cli import terminal

KEY = "c2VjcmV0LWtleS1vZi10aGUtdGVzdHM="
COMMANDS = "ls cat head cp mv rm check watch run init emulate demo"


@pytest.mark.parametrize("command", ["", *COMMANDS.split()])
def test_help_has_examples(cli, command):
    done = cli(*command.split(), "--help")
    assert done.status == 0
    assert f"examples:\n  storeconn {command}" in done.out


def test_help_loads_nothing_slow():
    words = [sys.executable, "-X", "importtime", "-m", "storeconn", "watch", "--help"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "storeconn.cli.arguments" in loaded
    assert not loaded & {"asyncio", "attrs", "rich", "yaml", "aiohttp", "storeconn.connector"}


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        (["wach", "x"], "Did you mean 'watch'?"),
        (["ls", "--recursiv", "."], "Did you mean '--recursive'?"),
        (["ls"], "PLACE"),
        (["watch", ".", "--exec", "echo", "hello"], "Put quotes"),
        (["watch", ".", "--settle", "soon"], "--settle"),
    ],
)
def test_misuse_is_one_line_with_status_2(cli, words, phrase):
    done = cli(*words)
    assert done.status == 2
    assert done.failed_with(phrase)


def test_flags_go_anywhere_and_a_double_dash_ends_them(cli, files):
    files({"-a": "1", "d/b": "2"})
    assert cli("--debug", "cp", "d", "-r", "e").status == 0
    assert cli("cp", "-q", "--", "-a", "-b").status == 0
    assert files() == {"-a": "1", "-b": "1", "d/b": "2", "e/b": "2"}


def test_only_debug_shows_a_traceback(cli):
    assert cli("cat", "missing.txt").failed_with("missing.txt")
    assert "Traceback" in cli("cat", "missing.txt", "--debug").err
    assert "Traceback" in cli("--debug", "cat", "missing.txt").err


@pytest.mark.parametrize("place", ["files", "blob"], indirect=True)
@pytest.mark.parametrize("words", [["ls"], ["check", "--deep"], ["watch", "--once"]])
def test_a_wrong_key_is_never_printed(cli, remote, words):
    parts = [part for part in remote.connection_string.split(";") if "AccountKey" not in part]
    os.environ["REMOTE_SECRET"] = ";".join([f"AccountKey={KEY}", *parts])
    done = cli(*words, "remote:", "--debug")
    assert done.status == 1
    assert KEY not in done.out + done.err


def test_a_scripts_own_secret_is_masked_in_its_traceback(cli, files):
    files({"app.py": f"int('AccountName=a;AccountKey={KEY};')\n"})
    done = cli("run", "app.py", "--debug")
    assert "AccountKey=***" in done.err
    assert KEY not in done.err


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://h/c?sv=1&sig=abc%3D&sp=r", "https://h/c?sv=1&sig=***&sp=r"),
        ("http://me:word@proxy:3128", "http://me:***@proxy:3128"),
        ("http://me:w&r;d@@proxy:3128", "http://me:***@proxy:3128"),
        ("next=%3Fsv%3D1%26sig%3Dabc x", "next=%3Fsv%3D1%26sig%3D*** x"),
        ("{'Authorization': 'SharedKey acme:abc='}", "{'Authorization': 'SharedKey ***'}"),
        ("'in/Bearer bonds.csv'", "'in/Bearer bonds.csv'"),
        ("UseDevelopmentStorage=true has no", "UseDevelopmentStorage=true has no"),
        ("http://127.0.0.1:80/a@b", "http://127.0.0.1:80/a@b"),
        ("azblob://name@account/größe", "azblob://name@account/größe"),
        ("a\x1b[2Jb\nc\x9b\u202e\udcff", r"a\x1b[2Jb\nc\x9b\u202e\udcff"),
    ],
)
def test_messages_hold_no_secret_or_control_character(text, shown):
    assert terminal.message(text) == shown


def test_a_closed_pipe_is_quiet(spawn, files):
    files({"big.txt": "x" * 5_000_000})
    process = spawn("cat", "big.txt")
    assert process.stdout.read(1) == b"x"
    process.stdout.close()
    assert (process.wait(), process.stderr.read()) == (141, b"")


def test_the_demo_shows_what_went_where(spawn, files):
    out, err = (process := spawn("demo")).communicate()
    assert (process.returncode, err) == (0, b"")
    assert b"order G-7: 40 at 1.25, due 2027-03-31" in out
    assert out.count(b"processed/") == 3
    assert b"failed/acme/tuesday.csv" in out
    assert files() == {}


def test_emulate_serves_both_services_until_stopped(spawn, cli, azurite_installed):
    process = spawn("emulate", "--blob", "--create", "orders")
    os.environ["AZURE_STORAGE_CONNECTION_STRING"] = process.stdout.readline().decode().strip()
    assert cli("cp", "-", "azfile://orders/a", stdin=b"hello").status == 0
    assert cli("cp", "azfile://orders/a", "azblob://orders").status == 0
    assert cli("cat", "azblob://orders/a").out == "hello"
    assert cli("ls", "azfile://").out == "orders/\n"
    process.terminate()
    assert process.wait() == 0
