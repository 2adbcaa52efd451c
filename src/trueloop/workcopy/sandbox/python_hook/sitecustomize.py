"""Runs at the start of the project's own Python, whatever its version: points editable installs at the copy."""

import contextlib
import glob
import importlib
import os
import sys


def _relocate(checkout: str, copy: str) -> None:
    environments = tuple(os.path.realpath(prefix) + os.sep for prefix in (sys.prefix, sys.base_prefix, copy))

    def moved(path: str) -> str:
        real = os.path.realpath(path) + os.sep
        if not os.path.isabs(path) or not real.startswith(checkout + os.sep) or real.startswith(environments):
            return path
        if "site-packages" in real.split(os.sep):
            return path
        return (copy + real[len(checkout) :]).rstrip(os.sep)

    sys.path[:] = [moved(path) for path in sys.path]
    # Python drops a line of a .pth file whose folder it cannot see, and a sandbox hides the checkout.
    for packages in [path for path in sys.path if path.endswith("site-packages")]:
        for name in sorted(glob.glob(os.path.join(glob.escape(packages), "*.pth"))):
            with contextlib.suppress(OSError, ValueError), open(name, encoding="utf-8") as file:
                lines = file.read().splitlines()
                sys.path += [moved(line) for line in lines if moved(line) not in (line, *sys.path)]
    # setuptools and the `editables` package (hatch, pdm) map names to paths in import hooks of their own.
    tables = [vars(module).get("MAPPING") for name, module in sys.modules.items() if name.startswith("__editable__")]
    tables += [getattr(finder, "_redirections", None) for finder in sys.meta_path]
    for table in filter(None, tables):
        table.update({name: moved(path) for name, path in table.items()})


def _run_the_hook_we_hide() -> None:
    ours = sys.modules.pop(__name__)
    here = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if path != here]
    with contextlib.suppress(ImportError):
        importlib.import_module(__name__)
    sys.modules.setdefault(__name__, ours)


if "TRUELOOP_RELOCATE" in os.environ:
    _relocate(*os.environ["TRUELOOP_RELOCATE"].split(os.pathsep, 1))
_run_the_hook_we_hide()
