"""Environments. Each built-in one is a package here that names its class `ENVIRONMENT`."""

import pkgutil
from importlib import import_module

from intercode_hf.envs import own
from intercode_hf.envs.base import AnyEnvironment, Environment
from intercode_hf.errors import InputError
from intercode_hf.lookup import find

BUILT_IN = tuple(module.name for module in pkgutil.iter_modules(__path__) if module.ispkg)


def find_environment(name: str) -> type[AnyEnvironment]:
    found = import_module(f"{__name__}.{name}").ENVIRONMENT if name in BUILT_IN else find("environment", name, BUILT_IN)
    if isinstance(found, type) and issubclass(found, own.Environment):
        return own.adapt(found)
    if not (isinstance(found, type) and issubclass(found, Environment)):
        raise InputError(f"{name!r} is not a subclass of intercode_hf.Environment.")
    return found
