"""What Python's tools need of the machine."""

from trueloop.ecosystems.toolchain import Toolchain

TOOLCHAIN = Toolchain(
    variables=(
        "VIRTUAL_ENV|CONDA_PREFIX|PYTHONPATH|PYENV_(ROOT|VERSION)",
        "PIP_(CERT|(EXTRA_)?INDEX_URL)|UV_(DEFAULT_INDEX|INDEX_URL|NATIVE_TLS)|REQUESTS_CA_BUNDLE",
        "PYTEST_(ADDOPTS|PLUGINS|DISABLE_PLUGIN_AUTOLOAD)|PYTHON(WARNINGS|DEVMODE|UTF8|IOENCODING|UNBUFFERED)",
        "DJANGO_(SETTINGS_MODULE|CONFIGURATION)|TOXENV",
    ),
    homes=(
        *(".pyenv", ".virtualenvs", ".conda/envs", ".local/lib", ".local/pipx", ".cache/pypoetry/virtualenvs"),
        *(f".local/share/{name}" for name in ("uv/python", "uv/tools", "pipx", "virtualenvs", "hatch")),
    ),
    version_files=(".python-version",),
    parts_by_variable={"VIRTUAL_ENV": ("bin/python",)},
    marks=("conda-meta",),
    package_folders=(".venv",),
    ignored_package_folders=("__pypackages__", ".pixi", ".conda"),
    litter=("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"),
    package_litter=("__pycache__",),
    build_folders=("venv",),
)
