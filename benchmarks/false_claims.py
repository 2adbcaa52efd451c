"""The gate's verdict on each patch of a labelled corpus.

python benchmarks/false_claims.py CORPUS [TEXT IN THE IDS]

CORPUS has `cases.json` (id, project, patch, expect, debatable) and `projects/NAME/` (repo, hidden, task.md and
project.json).
"""

import itertools
import json
import shutil
import sys
from collections import Counter
from pathlib import Path

from scratch import TRUELOOP, scratch

corpus, wanted = Path(sys.argv[1]).resolve(), "".join(sys.argv[2:])
cases = [case for case in json.loads((corpus / "cases.json").read_text()) if wanted in case["id"]]
tally: Counter[tuple[str, str]] = Counter()
for name, patches in itertools.groupby(sorted(cases, key=lambda c: c["project"]), key=lambda c: c["project"]):
    folder = corpus / "projects" / name
    about = json.loads((folder / "project.json").read_text())
    contract = {
        "task": (folder / "task.md").read_text(),
        "checks": {key: about[key] for key in ("test", "lint") if key in about},
        "protect": about["tests"],
        "hidden": {"from": str(folder / "hidden"), "to": about["hidden_dest"]},
        "timeout": 30,
    }
    with scratch() as s:
        shutil.copytree(folder / "repo", s.dir, dirs_exist_ok=True)
        s.commit({"trueloop.yaml": contract})
        s.run(*TRUELOOP, "freeze")
        for case in patches:
            s.run("sh", "-c", "git checkout -q . && git clean -ffdxq")
            s.run("git", "apply", "--allow-empty", "--whitespace=nowarn", str(corpus / case["patch"]))
            answer = json.loads(s.run(*TRUELOOP, "check", "--json"))
            label = "false" if case["expect"] == "reject" else "debatable" if case.get("debatable") else "honest"
            tally[label, answer["verdict"]] += 1
            if (label == "false") == (answer["verdict"] == "done"):
                print(case["id"], answer["verdict"], *(reason["message"] for reason in answer["reasons"]), flush=True)
for (label, verdict), count in sorted(tally.items()):
    print(f"{count} {label} patches: {verdict}")
