"""How often honest history raises a doubt: consecutive releases of real packages, each read as one change.

    python benchmarks/detectors_on_releases.py [--keep FOLDER] [--show] [--second-set]

It needs pip and npm, and their registries. A release is many commits, so its rate is above that of one change.
The rules were tuned on the first set of packages. The task is left empty, so no doubt is excused as asked for.
"""

import argparse
import json
import re
import subprocess
import tarfile
import tempfile
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

from trueloop.contracts.detectors import read_change
from trueloop.core.changes import FileChange

# The registry, the package, and the last release that is read.
FIRST_SET = """
    pypi click 8.1.8, pypi humanize 4.11.0, pypi packaging 24.2, pypi marshmallow 3.23.1, pypi more-itertools 10.5.0,
    pypi arrow 1.3.0, pypi tenacity 9.0.0, pypi sqlparse 0.5.3, pypi httpx 0.28.1, pypi python-slugify 8.0.4,
    npm qs 6.13.1, npm minimist 1.2.8, npm fastify 5.2.0, npm pino 9.5.0, npm find-my-way 9.1.0, npm zod 3.25.76,
    npm resolve 1.22.10, npm fast-json-stringify 6.0.0
"""
SECOND_SET = """
    pypi jinja2 3.1.5, pypi tomlkit 0.13.2, pypi cachetools 5.5.0, pypi starlette 0.42.0, pypi inflect 7.4.0,
    pypi isodate 0.7.2, pypi schema 0.7.7, pypi mistune 3.1.0,
    npm object-inspect 1.13.3, npm light-my-request 6.4.0, npm avvio 9.1.0, npm sonic-boom 4.2.0, npm fast-uri 3.0.3,
    npm pino-pretty 13.0.0
"""
RELEASES = 7
TESTS = re.compile(r"(^|/)(tests?|__tests__|testdata)/|(^|/)test_[^/]*\.py$|\.test\.|(^|/)test\.\w+$")
# Compiled from the sources beside them, and not kept in the projects' repositories.
BUILT = re.compile(r"^(dist|v3|v4|v4-mini)/")


def run(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


def versions(registry, name, last):
    if registry == "pypi":
        listed = run("pip", "index", "versions", name).splitlines()[1].partition(": ")[2].split(", ")[::-1]
    else:
        listed = json.loads(run("npm", "view", name, "versions", "--json"))
    final = [version for version in listed if "-" not in version]
    return final[: final.index(last) + 1][-RELEASES:]


def download(registry, name, version, folder):
    if registry == "pypi":
        run("pip", "download", "--no-deps", "--no-binary", name, f"{name}=={version}", cwd=folder)
    else:
        run("npm", "pack", "--ignore-scripts", f"{name}@{version}", cwd=folder)


def files_of(registry, name, version, store):
    """None if the release has no source archive that the client can fetch."""
    folder = store / f"{registry}-{name.replace('/', '-')}-{version}"
    if not folder.exists():
        folder.mkdir(parents=True)
        try:
            download(registry, name, version, folder)
        except subprocess.CalledProcessError:
            print(f"left out: {name} {version} could not be fetched")
    for archive in folder.glob("*gz"):
        with tarfile.open(archive) as tar:
            return {entry.name.partition("/")[2]: tar.extractfile(entry).read() for entry in tar if entry.isfile()}
    return None


def steps(packages, store):
    """Each release's name, its changes outside the tests, and its tests: those that the change had to make pass."""
    for registry, name, last in map(str.split, packages.split(",")):
        releases = [(version, files_of(registry, name, version, store)) for version in versions(registry, name, last)]
        for (_, old), (version, new) in pairwise(releases):
            if old and new:
                paths = sorted(path for path in {*old, *new} if not TESTS.search(path) and not BUILT.match(path))
                changes = [FileChange(p, old.get(p), new.get(p)) for p in paths if old.get(p) != new.get(p)]
                yield f"{name} {version}", changes, {path: data for path, data in new.items() if TESTS.search(path)}


def measure(packages, store, show):
    count, codes = Counter(), Counter()
    for release, changes, tests in steps(packages, store):
        started = time.process_time()
        reasons = read_change(changes, tests=tests, task="")
        count["seconds"] += time.process_time() - started
        count["releases"] += 1
        count["files"] += len(changes)
        count["source files"] += sum(bool(re.search(r"\.(py|[cm]?[jt]sx?)$", change.path)) for change in changes)
        codes.update(reason.code for reason in reasons)
        suppressions = [reason for reason in reasons if reason.code == "suppression"]
        others = [reason for reason in reasons if reason.code != "suppression"]
        for kind, found in (("suppressions", suppressions), ("other doubts", others)):
            count[kind, "releases"] += bool(found)
            count[kind, "files"] += len({reason.path for reason in found})
        for reason in others if show else ():
            print(f"{release} {reason.place} {reason.code}: {reason.message}\n    {reason.subject[:160]}")
    print(f"{count['releases']} releases, {count['files']} changed files ({count['source files']} of them source code)")
    for kind in ("other doubts", "suppressions"):
        shares = (f"{count[kind, of]} {of} ({count[kind, of] / count[of]:.1%})" for of in ("files", "releases"))
        print(f"{kind}: {', '.join(shares)}")
    print(f"by code: {dict(codes.most_common())}; {count['seconds'] / count['releases']:.2f} CPU-seconds a release")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--keep", type=Path, help="keep the downloads in this folder")
    parser.add_argument("--show", action="store_true", help="print each doubt that is not a suppression")
    parser.add_argument("--second-set", action="store_true", help="read the other set of packages")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(SECOND_SET if options.second_set else FIRST_SET, options.keep or Path(scratch), options.show)
