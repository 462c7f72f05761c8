"""Find the listeners that a Python file or module defines."""

import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType

from storeconn.errors import ConfigError
from storeconn.suggestions import unknown
from storeconn.trigger import Listener


def listeners_in(target: str) -> list[Listener]:
    """Import `app.py` or `package.module`, and give its listeners, or the one after a colon."""
    source, colon, name = target.rpartition(":")
    if not colon or not name.isidentifier():
        source, name = target, ""
    module = _import_file(Path(source)) if source.endswith(".py") else _import_module(source)
    found = {key: value for key, value in vars(module).items() if isinstance(value, Listener)}
    if name and name not in found:
        raise ConfigError(f"{source}: {unknown('listener', name, found)}")
    if not found:
        raise ConfigError(f"{source} has no Listener at its top level.")
    return [found[name]] if name else list(dict.fromkeys(found.values()))


def _import_file(file: Path) -> ModuleType:
    if not file.is_file():
        raise ConfigError(f"There is no file {str(file)!r}.")
    # Not `__main__`, so that the script's own call of run() is passed over.
    name = f"_storeconn_{file.stem}" if file.stem in sys.modules else file.stem
    spec = importlib.util.spec_from_file_location(name, file.absolute())
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(file.absolute().parent))
    spec.loader.exec_module(module)
    return module


def _import_module(name: str) -> ModuleType:
    missing = ConfigError(f"{name!r} is not a task file, a Python file or a module that is here.")
    if not all(part.isidentifier() for part in name.split(".")):
        raise missing
    sys.path.insert(0, os.getcwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            raise missing from None
        raise
