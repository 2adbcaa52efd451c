"""What Python's tools need of the machine."""

from trueloop.ecosystems.toolchain import Toolchain

TOOLCHAIN = Toolchain(
    variables=(
        "VIRTUAL_ENV|CONDA_PREFIX|PYTHONPATH|PYENV_(ROOT|VERSION)",
        "(PIP|UV)_((EXTRA_)?INDEX_URL|FIND_LINKS|NO_INDEX|CONFIG_FILE|CONSTRAINT)|REQUESTS_CA_BUNDLE",
        "PIP_(CERT|TRUSTED_HOST|(DEFAULT_)?TIMEOUT|PRE|(NO|ONLY|PREFER)_BINARY|DISABLE_PIP_VERSION_CHECK)",
        "UV_((DEFAULT_)?INDEX|INDEX_STRATEGY|INSECURE_HOST|NATIVE_TLS|SYSTEM_CERTS|HTTP_TIMEOUT|OFFLINE|NO_CONFIG)",
        "UV_(FROZEN|LOCKED|NO_SYNC|EXCLUDE_NEWER|PRERELEASE|PYTHON(_(INSTALL_DIR|INSTALL_MIRROR|PREFERENCE|DOWNLOADS))?)",
        r"POETRY_(HOME|CACHE_DIR|CONFIG_DIR|(VIRTUALENVS|INSTALLER)_\w+|REPOSITORIES_\w+_URL)",
        "PYTEST_(ADDOPTS|PLUGINS|DISABLE_PLUGIN_AUTOLOAD)|PYTHON(WARNINGS|DEVMODE|UTF8|IOENCODING|UNBUFFERED)",
        "DJANGO_(SETTINGS_MODULE|CONFIGURATION)|TOXENV",
    ),
    homes=(
        *(".pyenv", ".virtualenvs", ".conda/envs", ".local/lib", ".local/pipx"),
        *(f".local/share/{name}" for name in ("uv/python", "uv/tools", "pipx", "virtualenvs", "hatch")),
    ),
    package_caches=(".cache/pypoetry/virtualenvs", "Library/Caches/pypoetry/virtualenvs"),
    caches_by_variable={"POETRY_CACHE_DIR": ("virtualenvs",), "POETRY_VIRTUALENVS_PATH": (".",)},
    settings=(
        *(".config/pip/pip.conf", ".pip/pip.conf", "/etc/pip.conf", "/etc/xdg/pip/pip.conf"),
        *(f"Library/Application Support/{name}" for name in ("pip/pip.conf", "pypoetry/config.toml")),
        *(".config/uv/uv.toml", "/etc/uv/uv.toml", ".config/pypoetry/config.toml", ".config/tox/config.ini"),
    ),
    settings_by_variable={"PIP_CONFIG_FILE": (".",), "UV_CONFIG_FILE": (".",), "POETRY_CONFIG_DIR": ("config.toml",)},
    # A link cannot lead from one mount to another.
    sandbox_env={"UV_CACHE_DIR": "~/.cache/uv", "UV_LINK_MODE": "copy", "PIP_CACHE_DIR": "~/.cache/pip"},
    version_files=(".python-version",),
    parts_by_variable={
        "VIRTUAL_ENV": ("bin/python",),
        "POETRY_CONFIG_DIR": ("config.toml",),
        "POETRY_CACHE_DIR": ("virtualenvs",),
        "POETRY_HOME": ("bin", "venv"),
    },
    marks=("conda-meta",),
    package_folders=(".venv",),
    ignored_package_folders=("__pypackages__", ".pixi", ".conda"),
    own_environments=(".tox", ".nox"),
    litter=("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"),
    package_litter=("__pycache__",),
    build_folders=("venv",),
)
