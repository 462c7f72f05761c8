"""What `connect` makes of its arguments, right or wrong."""

import contextlib
import os
import pickle
import subprocess
import sys
from pathlib import Path

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import storeconn
from storeconn import ConfigError, Retry, Transport

KEYED = {"account_name": "acme", "account_key": "a2V5"}


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"acount_key": "x"}, "Did you mean 'account_key'"),
        ({"account_key": ""}, "not empty"),
        ({"account_key": b"a2V5"}, "must be text"),
        ({"guarded": "no"}, "True or False"),
        ({"retry": 3}, "Retry, or a mapping"),
        ({"retry": {"atempts": 3}}, "Did you mean 'attempts'"),
        ({"retry": {"attempts": 0}}, "Retry.attempts"),
        ({"retry": {"attempts": 1.5}}, "whole number"),
        ({"retry": {"backoff": "linear"}}, "'exponential' or 'fixed'"),
        ({"retry": {"delay": float("nan")}}, "Retry.delay"),
        ({"transport": {"read_timeout": float("inf")}}, "Transport.read_timeout"),
        ({"transport": {"max_connections": True}}, "Transport.max_connections"),
        ({"transport": {"proxy": "socks5://proxy"}}, "Transport.proxy"),
        ({"transport": {"proxy": "http://user:a/b@proxy"}}, "percent-encoded"),
        ({"transport": {"ca_bundle": False}}, "Transport.ca_bundle"),
        ({"transport": {"client_certificate": ["a", "b", "c"]}}, "Transport.client_certificate"),
    ],
)
def test_a_wrong_setting_is_named(wrong, named):
    with pytest.raises(ConfigError, match=named):
        storeconn.connect("azblob://orders", **KEYED | wrong)


@pytest.mark.parametrize("name", ["ab", "Orders", "a--b", "-ab", "a_b", "a" * 64])
def test_a_name_that_no_container_can_have_is_refused(name):
    with pytest.raises(ConfigError, match="cannot name a container"):
        storeconn.connect(f"azblob://{name}", **KEYED)


def test_a_root_that_is_not_utf8_is_refused():
    with pytest.raises(storeconn.InvalidPathError):
        storeconn.connect("https://acme.blob.core.windows.net/orders/gr%F6%DFe")


@pytest.mark.parametrize("url", ["orders", "orders/incoming"])
def test_a_url_without_its_scheme_does_not_become_a_local_folder(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ConfigError, match="azblob://"):
        storeconn.connect(url, **KEYED)
    storeconn.connect(f"./{url}", **KEYED).create_container()
    assert storeconn.connect(url, **KEYED).exists("")


def test_a_relative_folder_stays_put_when_the_directory_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store = storeconn.connect(".")
    monkeypatch.chdir(tmp_path.parent)
    store.write("a.txt", "x")
    assert (tmp_path / "a.txt").read_text() == "x"


def test_connecting_makes_no_request(faulty):
    with faulty.connect() as store:
        assert repr(store) == f"<Client {faulty.url}@devstoreaccount1>"
    assert faulty.proxy.connections == 0


@pytest.mark.parametrize("azure_place", ["blob"], indirect=True)
def test_each_sdk_is_loaded_only_when_it_is_needed(azure_place):
    script = f"""if True:
        import sys, storeconn
        storeconn.connect(".").exists("a")
        assert not {{"azure", "aiohttp"}} & sys.modules.keys()
        storeconn.connect({azure_place.url!r}, **{azure_place.settings!r}).exists("a")
        assert not {{"azure.storage.fileshare", "azure.identity", "msgspec"}} & sys.modules.keys()
    """
    subprocess.run([sys.executable, "-c", script], check=True)


SECRET = "c2VjcmV0c2VjcmV0"


def spliced(*pieces):
    stray = st.text(st.characters(), max_size=2) | st.sampled_from("/@?#%&=;:[]\\. \n\0\ud800")
    return st.lists(st.sampled_from(pieces) | stray, max_size=6).map("".join)


HOSTS = ("acme.blob.core.windows.net", "acme.file.core.chinacloudapi.cn", "127.0.0.1:1", "[::1]")
STARTS = ("", "azblob://box", "azfile://box@", "file://", "http://", "https://")
URLS = st.builds(
    str.__add__,
    st.sampled_from([*STARTS, *(f"https://{host}" for host in HOSTS)]),
    spliced(*HOSTS, "/box", "acme", "/..", "%FF", "~", f"?sv=1&sig={SECRET}"),
)
FIELDS = st.sampled_from(["BlobEndpoint=", "FileEndpoint=", "EndpointSuffix=", "AccountName="])
CONNECTION_STRINGS = st.lists(
    st.sampled_from(
        [
            "AccountName=acme",
            f"AccountKey={SECRET}",
            f"SharedAccessSignature=sv=1&sig={SECRET}",
            "UseDevelopmentStorage=true",
            "DefaultEndpointsProtocol=http",
        ]
    )
    | st.builds(str.__add__, FIELDS, URLS),
    max_size=4,
).map(";".join)
JUNK = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(), st.binary(max_size=2), st.just([]), URLS
)
VALUES = st.one_of(
    JUNK,
    CONNECTION_STRINGS,
    st.sampled_from(["acme", "default", "anonymous", "a2V5", f"sig={SECRET}", Path("a")]),
    *(
        st.dictionaries(st.sampled_from([*attrs.fields_dict(kind), 1]), JUNK, max_size=2)
        for kind in (Retry, Transport)
    ),
)
NAMES = st.sampled_from(sorted(storeconn.Settings.__annotations__))
fuzzed = settings(max_examples=400, derandomize=True, deadline=None, database=None)


def connects_or_says_why(url, **given):
    try:
        store = storeconn.connect(url, **given)
    except (ConfigError, storeconn.InvalidPathError) as error:
        shown = f"{error!r} {error.__cause__!r} {error.__context__!r}"
    else:
        shown = repr(store)
        assert pickle.loads(pickle.dumps(store)).url == store.url
    assert SECRET not in shown


@fuzzed
@given(URLS, st.sampled_from([{}, KEYED]), st.sampled_from([str, Path]))
def test_any_url_connects_or_raises_our_error(url, keywords, kind):
    connects_or_says_why(kind(url), **keywords)


@fuzzed
@given(st.sampled_from(["azblob://box", "azfile://box@acme"]), CONNECTION_STRINGS)
def test_any_connection_string_connects_or_raises_our_error(url, text):
    connects_or_says_why(url, connection_string=text)
    with contextlib.suppress(ValueError):  # Not every text can be a variable.
        os.environ["AZURE_STORAGE_CONNECTION_STRING"] = text
    connects_or_says_why(url)


@fuzzed
@given(st.dictionaries(NAMES, VALUES, max_size=3))
def test_any_settings_connect_or_raise_our_error(keywords):
    connects_or_says_why("azblob://box@acme", **keywords)


@pytest.mark.parametrize(
    "settings",
    [
        {"certificate_password": "x", "account_key": "a2V5"},
        {"certificate_password": "x"},
        {"tenant_id": "t", "credential": "managed"},
        {"authority": "login.private.example", "account_key": "a2V5"},
        {"authority": "login.private.example", "credential": "managed"},
    ],
)
def test_a_setting_that_the_credential_would_not_use_is_named(settings):
    with pytest.warns(UserWarning, match=next(iter(settings))):
        storeconn.connect("azblob://orders@acme", **settings)
