"""A real change: one release's tests on the release before, and a script that applies the change a file a round.

python benchmarks/real_project.py [PACKAGE OLD NEW]
"""

import filecmp
import json
import shlex
import shutil
import sys
import time
from pathlib import Path

from scratch import TRUELOOP, Scratch, scratch

package, old, new = sys.argv[1:] or ("sqlparse", "0.5.0", "0.5.3")


def release(s: Scratch, version: str) -> Path:
    into = s.top / version
    download = ("download", "--quiet", "--no-deps", "--no-binary", package, "--dest", str(into))
    s.run(sys.executable, "-m", "pip", *download, f"{package}=={version}")
    shutil.unpack_archive(next(into.glob("*.tar.gz")), into, filter="data")
    return next(folder for folder in into.iterdir() if folder.is_dir())


with scratch() as s:
    before, after = release(s, old), release(s, new)
    shutil.copytree(before, s.dir, dirs_exist_ok=True)
    shutil.rmtree(s.dir / "tests")
    shutil.copytree(after / "tests", s.dir / "tests")
    s.commit({})
    sources = sorted(
        path.relative_to(after) for path in after.rglob("*.py") if package in path.relative_to(after).parts
    )
    parts = [name for name in sources if not (before / name).exists() or not filecmp.cmp(before / name, after / name)]
    steps = "".join(f"{n}) {shlex.join(('cp', str(after / name), str(name)))};; " for n, name in enumerate(parts, 1))
    contract = {
        "task": f"Bring {package} to {new}",
        "checks": {"tests": "python -m pytest -q --junitxml={report}"},
        "protect": ["tests/**"],
        "stop": {"stalled": len(parts), "same_error": len(parts) + 2},  # Some files change nothing that is tested.
    }
    (s.top / "contract.yaml").write_text(json.dumps(contract))
    began = time.monotonic()
    agent = f"case $TRUELOOP_ROUND in {steps}esac"
    loop = json.loads(s.run(*TRUELOOP, "loop", str(s.top / "contract.yaml"), "--agent", agent, "--json"))
    print(f"{package} {old} to {new}: {loop['outcome']} after {len(loop['rounds'])} of {len(parts)} parts")
    print(
        "failing:", [len(state["failing"]) for state in (loop["start"], *loop["rounds"])], "of", loop["best"]["total"]
    )
    print(f"{time.monotonic() - began:.0f} s in all")
    sys.exit(loop["outcome"] != "done")
