"""Small things that the listener's tests share."""

import os
import time
from datetime import UTC, datetime, timedelta

import attrs
import pytest

from storeconn import DELETE, FileInfo, Listener, Retry, connect_async
from storeconn.trigger.config.folders import Spelling
from storeconn.trigger.config.options import Options
from storeconn.trigger.handlers.registry import Registry

NOON = datetime(2027, 1, 2, 12, tzinfo=UTC)
NO_RETRY = Retry(attempts=1)

groups = pytest.mark.parametrize("group", [None, "g"])


def only(*kinds):
    """Run a test that takes `place` on these backends alone."""
    return pytest.mark.parametrize("place", kinds, indirect=True)


def watch(store, path="in", **options):
    """A listener that does not wait for files to settle, unless told to."""
    return Listener(store, path, **{"settle": 0, "polling_interval": 0.02, **options})


def collecting(store, *path, **options):
    """A listener that deletes every file, with the lists of the contents and errors that it got."""
    listener, got, errors = watch(store, *path, **options), [], []
    listener.on_file(after_process=DELETE)(got.append)
    listener.on_error(errors.append)
    return listener, got, errors


def until(condition, seconds=30):
    started = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, "the condition never held"
        time.sleep(min(0.005 + waited / 20, 0.5))
    return value


def files(place):
    """What is stored, without storeconn's own records."""
    return [path for path in place.paths() if not path.startswith(".storeconn/")]


def records(place, group="g"):
    return [path for path in place.paths() if path.startswith(f".storeconn/{group}/")]


def after_each_listing(monkeypatch, store, step):
    """Have a producer act between the listener's two looks, however busy the machine."""
    list_pages = type(store.aio).list_pages

    async def listing(*arguments, **options):
        async for page in list_pages(*arguments, **options):
            yield page
        step()

    monkeypatch.setattr(type(store.aio), "list_pages", listing)


def put_aged(place, *paths):
    """Put local files whose content is their path, each a second newer than the last."""
    for number, path in enumerate(paths):
        place.put(path, path)
        os.utime(place.sdk / path, (1_000_000 + number,) * 2)


def info(path="in/a.csv", *, age=0, etag="1", size=1, **more):
    return FileInfo("c", path, size, etag, NOON - timedelta(seconds=age), **more)


def empty_registry(**changes):
    return Registry(options(**changes), connect_async("."))


def options(**changes):
    defaults = {
        "folder": "in",
        "service": "local",
        "spelling": Spelling(),
        **Listener.__init__.__kwdefaults__,
        "polling_interval": 60,
    }
    names = [field.name for field in attrs.fields(Options) if field.init]
    return Options(**{name: defaults[name] for name in names} | changes)
