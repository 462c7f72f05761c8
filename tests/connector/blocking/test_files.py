"""The standard file objects of the blocking client."""

import contextlib
import csv
import gc
import gzip
import io
import zipfile

import pytest

import storeconn
from storeconn import ConfigError
from storeconn.testing import Fault
from tests.trigger.kit import until

MIB = 1 << 20


@pytest.fixture
def folder(tmp_path):
    return storeconn.connect(tmp_path)


@pytest.mark.parametrize("mode", ["rb", "r"])
@pytest.mark.parametrize("call", ["tell", "read", "readline"])
def test_a_closed_reader_refuses_as_a_disk_file_does(folder, mode, call):
    folder.upload("a", "xyz")
    with folder.open("a", mode) as file:
        pass
    with pytest.raises(ValueError, match="closed"):
        getattr(file, call)()


def test_text_is_stored_as_written_and_read_without_its_bom(folder, tmp_path):
    with folder.open("a.csv", "w", encoding="utf-8-sig") as file:
        csv.writer(file).writerow(["größe", "two\nlines"])
    assert (tmp_path / "a.csv").read_bytes() == '\ufeffgröße,"two\nlines"\r\n'.encode()
    with folder.open("a.csv", "r", newline="") as text:
        assert list(csv.reader(text)) == [["größe", "two\nlines"]]
    assert text.info.etag == file.info.etag


def test_text_that_is_still_buffered_is_published(folder):
    with folder.open("a", "w") as file:
        file.reconfigure(write_through=False)
        file.write("late")
    assert folder.read("a") == "late"


def test_standard_wrappers_work_both_ways(folder):
    with folder.open("a.zip", "wb") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("inner", "x")
    with folder.open("a.gz", "wb") as file, gzip.open(file, "wt") as text:
        text.write("y")
    assert zipfile.ZipFile(folder.open("a.zip")).read("inner") == b"x"
    assert gzip.GzipFile(fileobj=folder.open("a.gz")).read() == b"y"


def test_a_wrapper_that_closes_as_an_error_unwinds_publishes_nothing(folder):
    def write():
        with folder.open("a", "wb") as file, io.TextIOWrapper(file) as text:
            text.write("fragment")
            raise LookupError

    with pytest.raises(LookupError):
        write()
    assert not folder.exists("a")


@pytest.mark.parametrize(("mode", "data"), [("wb", b"x"), ("w", "x")])
def test_a_writer_works_while_another_error_is_being_handled(folder, mode, data):
    try:
        raise LookupError
    except LookupError:
        with folder.open("a", mode) as file:
            file.write(data)
            file.close()
    assert folder.read("a") == "x"


@pytest.mark.parametrize(("mode", "data"), [("wb", b"x"), ("w", "x")])
def test_an_aborted_writer_ends_its_block_quietly(folder, mode, data):
    with folder.open("a", mode) as file:
        file.write(data)
        file.abort()
    assert (file.info, folder.exists("a")) == (None, False)


@pytest.mark.parametrize(("mode", "data"), [("wb", b"x"), ("w", "x")])
def test_a_dropped_writer_removes_its_draft(place, store, mode, data):
    file = store.open("a", mode)
    file.write(data * 9 * MIB)
    if place.kind != "blob":  # Staged blocks do not show.
        until(place.paths)
    del file
    gc.collect()
    until(lambda: not place.paths())
    with pytest.raises(ConfigError, match="never closed"):
        store.close()


def test_a_block_that_swallows_a_failed_write_cannot_publish_the_rest(faulty):
    faulty.proxy.faults.add(Fault(status=403, method="PUT", query="comp="))

    def write(store):
        with store.open("a", "wb") as file:
            for _ in range(3):
                with contextlib.suppress(storeconn.Error):
                    file.write(bytes(5 * MIB))

    with faulty.connect() as store, pytest.raises(storeconn.Error):
        write(store)
    assert "a" not in faulty.paths()


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("a", {}),
        ("x", {"overwrite": True}),
        ("wb", {"newline": ""}),
        ("rb", {"encoding": "utf-8"}),
        ("w", {"encoding": "nonsense"}),
        ("w", {"encoding": "hex"}),
        ("w", {"newline": "\t"}),
    ],
)
def test_a_wrong_mode_or_option_is_refused(folder, mode, options):
    with pytest.raises(ConfigError):
        folder.open("a", mode, **options)


@pytest.mark.parametrize("wrap", [io.TextIOWrapper, io.BufferedWriter, contextlib.closing])
def test_a_wrapper_whose_own_block_raises_leaves_the_old_content(place, store, wrap):
    def write():
        with wrap(store.open("a", "wb")) as file:
            file.write("new" if wrap is io.TextIOWrapper else b"new")
            raise LookupError

    place.put("a", "old")
    with pytest.raises(LookupError):
        write()
    assert (place.paths(), place.get("a")) == (["a"], b"old")


@pytest.mark.parametrize(("mode", "data"), [("wb", b"x"), ("w", "x")])
def test_an_except_clause_hears_that_its_close_published_nothing(folder, mode, data):
    def write():
        file = folder.open("a", mode)
        try:
            file.write(data)
            raise LookupError
        except LookupError:
            file.close()

    with pytest.raises(LookupError, match="'a' was not written"):
        write()
    assert not folder.exists("a")


def test_a_writer_opened_to_report_an_error_publishes_on_close(folder):
    try:
        raise LookupError
    except LookupError:
        with io.TextIOWrapper(folder.open("a", "wb")) as file:
            file.write("report")
    assert folder.read("a") == "report"
