"""How folders are spelt and compared."""

from storeconn.trigger.config.folders import Spelling, folder_path


def test_folders():
    assert [folder_path(path) for path in ("/", "./in/", "a//b")] == ["", "in", "a/b"]
    assert not Spelling().inside("incoming2/a", "incoming")
    assert not Spelling().inside("IN/a", "in")
    assert Spelling(case_sensitive=False).inside("IN/a", "in")
