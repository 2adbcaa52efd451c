"""All toolchains together, as the sandbox, snapshots and checks ask for them. `Toolchain` explains each part."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from trueloop.ecosystems.go import toolchain as go
from trueloop.ecosystems.maven import toolchain as maven
from trueloop.ecosystems.node import toolchain as node
from trueloop.ecosystems.python import toolchain as python
from trueloop.ecosystems.rust import toolchain as rust
from trueloop.ecosystems.toolchain import Toolchain

# These have no ecosystem of their own, and their commands must run all the same.
_C = Toolchain(variables=("(DY)?LD_LIBRARY_PATH|PKG_CONFIG_PATH|CC|CXX|SDKROOT|(C|CXX|CPP|LD)FLAGS",))
_RUBY = Toolchain(
    variables=("RBENV_(ROOT|VERSION)|GEM_(HOME|PATH)",),
    homes=(".rbenv", ".gem/ruby", ".local/share/gem/ruby"),
    parts_by_variable={"GEM_HOME": ("bin", "gems", "specifications", "extensions", "ruby")},
)
_VERSION_MANAGERS = Toolchain(
    variables=(r"ASDF_\w*DIR|MISE_DATA_DIR|XDG_CONFIG_HOME",),
    homes=(".asdf", ".local/share/mise", ".config/mise/config.toml", ".nix-profile"),
    version_files=(".tool-versions",),
    parts_by_variable={"XDG_CONFIG_HOME": ("mise/config.toml",)},
    marks=("Cellar", "shims"),
)
_ALL = (python.TOOLCHAIN, node.TOOLCHAIN, go.TOOLCHAIN, rust.TOOLCHAIN, maven.TOOLCHAIN, _C, _RUBY, _VERSION_MANAGERS)


def _of_all(part: Callable[[Toolchain], Iterable[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item for toolchain in _ALL for item in part(toolchain)))


VARIABLES = _of_all(lambda each: each.variables)
HOMES = _of_all(lambda each: each.homes)
VERSION_FILES = _of_all(lambda each: each.version_files)
MARKS = _of_all(lambda each: each.marks)
PACKAGE_FOLDERS = _of_all(lambda each: each.package_folders)
IGNORED_PACKAGE_FOLDERS = _of_all(lambda each: each.ignored_package_folders)
OWN_ENVIRONMENTS = _of_all(lambda each: each.own_environments)
LITTER = _of_all(lambda each: each.litter)
PACKAGE_LITTER = _of_all(lambda each: each.package_litter)
BUILD_FOLDERS = _of_all(lambda each: each.build_folders)


def parts_named_by(variable: str) -> tuple[str, ...]:
    """The parts that are needed of the folder that a variable names. Empty if that is all of it."""
    return _of_all(lambda each: each.parts_by_variable.get(variable, ()))


def package_caches(env: Mapping[str, str], home: Path) -> list[Path]:
    usual = (home / name for name in _of_all(lambda each: each.package_caches))
    return [*usual, *(path for each in _ALL for path in _moved(each.caches_by_variable, env))]


def settings_files(env: Mapping[str, str], home: Path) -> list[Path]:
    names = _of_all(lambda each: each.settings)
    in_config = tuple(name.removeprefix(".config/") for name in names if name.startswith(".config/"))
    tables = ({"XDG_CONFIG_HOME": in_config}, *(each.settings_by_variable for each in _ALL))
    return [*(home / name for name in names), *(path for table in tables for path in _moved(table, env))]


def _moved(by_variable: Mapping[str, tuple[str, ...]], env: Mapping[str, str]) -> list[Path]:
    given = (name for name in by_variable if env.get(name, "").startswith("/"))
    return [Path(env[name], part) for name in given for part in by_variable[name]]


def sandbox_env(home: str) -> dict[str, str]:
    return {name: value.replace("~", home) for each in _ALL for name, value in each.sandbox_env.items()}


def check_env(seed: int) -> dict[str, str]:
    """What is set for every check. `seed` varies hash order; Go and Rust vary it unasked, and Node and Java never.

    NO_COLOR is left out: it changes what the product prints, and so what its tests see.
    """
    env = {"CI": "1", "PYTHONHASHSEED": str(seed % 2**32), "PERL_HASH_SEED": f"{seed % 2**32:x}"}
    for toolchain in _ALL:
        env |= toolchain.check_env
    return env
