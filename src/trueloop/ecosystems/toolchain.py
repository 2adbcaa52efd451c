"""What a language's tools need of the machine, and what they leave in a project."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Toolchain:
    variables: tuple[str, ...] = ()
    """Regular expressions for the names of variables that find its tools, or that choose which tests run and how they
    are built. Every command gets these."""
    check_env: Mapping[str, str] = field(default_factory=dict)
    """Variables that are set for every check."""
    homes: tuple[str, ...] = ()
    """Where its tools and their settings are installed, as paths from the home folder. Every command may read these."""
    package_caches: tuple[str, ...] = ()
    """Where it downloads packages to, as paths from the home folder. Only the user's own code changes them."""
    caches_by_variable: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For a variable that moves those, their paths from its value."""
    settings: tuple[str, ...] = ()
    """Its files of settings, as paths from the home folder. Every command reads them, without their logins."""
    settings_by_variable: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For a variable that moves those, their paths from its value. XDG_CONFIG_HOME goes without saying."""
    sandbox_env: Mapping[str, str] = field(default_factory=dict)
    """Variables that are set in the sandbox, where `~` is the home folder and `~/.cache` can always be written."""
    version_files: tuple[str, ...] = ()
    """Files that choose its version, in the home folder or above a project."""
    parts_by_variable: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For a variable that names a folder which also holds logins or projects: the parts of it that are needed."""
    marks: tuple[str, ...] = ()
    """Paths by which a folder is known to hold one installation of it, and nothing else."""
    package_folders: tuple[str, ...] = ()
    """Names of folders in a project that always hold installed packages."""
    ignored_package_folders: tuple[str, ...] = ()
    """Names that hold installed packages where git ignores them, and may be the project's own code otherwise."""
    own_environments: tuple[str, ...] = ()
    """Names of folders in which a tool makes environments as it runs. They are never borrowed."""
    litter: tuple[str, ...] = ()
    """Names of caches that it leaves in a project. They are never part of anybody's work."""
    package_litter: tuple[str, ...] = ()
    """Names of caches that it leaves among installed packages."""
    build_folders: tuple[str, ...] = ()
    """Names of folders that it builds into, which are worth keeping from one round to the next."""
