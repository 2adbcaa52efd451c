"""Faults planted in realistic pages: python benchmarks/content_planted.py [FOLDER] [--local-model] [--each]

Each file of FOLDER has a source, an honest page, and ten faults, as pairs of `old` and `new` text. The page is checked
as it is, and then with all ten in it. Those in `planted_pages` were written and labelled by a model that had not seen
the verifier. A fault is caught if a finding is in its sentence, and marked if the finding touches its very words.
"""

import argparse
import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from trueloop.verifier import Verifier
from trueloop.verifier.profile import Profile
from trueloop.verifier.source import read_source

PAGES = Path(__file__).parent / "planted_pages"


class Fault(NamedTuple):
    kind: str
    start: int
    end: int


class Case(NamedTuple):
    name: str
    source: object
    honest: str
    faulty: str
    faults: list[Fault]


def cases(folder: Path = PAGES) -> Iterator[Case]:
    for file in sorted(folder.glob("*.json")):
        given = json.loads(file.read_bytes())
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, given["source_name"]).write_text(given["source"], encoding="utf-8")
            source = read_source(Path(scratch, given["source_name"]))
        honest, faulty, faults, done = given["page"], "", [], 0
        for start, fault in sorted((honest.index(each["old"]), each) for each in given["faults"]):
            faulty += honest[done:start]
            faults.append(Fault(fault["kind"], len(faulty), len(faulty) + max(1, len(fault["new"]))))
            faulty, done = faulty + fault["new"], start + len(fault["old"])
        yield Case(f"{file.stem}/{given['page_name']}", source, honest, faulty + honest[done:], faults)


def main(folder: Path, *, local_model: bool, each: bool) -> None:
    verifier = Verifier(Profile().with_local_model(local_model))
    planted, caught, verdicts, marked, false = Counter(), Counter(), Counter(), 0, 0
    for case in cases(folder):
        honest = verifier.verify(case.honest, case.source, page_name=case.name)
        verdicts[honest.verdict] += 1
        false += len(honest.findings)
        for finding in honest.findings if each else ():
            print(f"{case.name}: false: {finding.message}")
        reading = verifier.read(case.faulty, case.source, case.name)
        found = verifier.verify(case.faulty, case.source, page_name=case.name).findings
        for fault in case.faults:
            first, last = (reading.claim_at(reading.page.in_text(at)) for at in (fault.start, fault.end - 1))
            is_caught = any(finding.overlaps(*reading.page.in_file(first.body, last.end)) for finding in found)
            planted[fault.kind] += 1
            caught[fault.kind] += is_caught
            marked += any(finding.overlaps(fault.start, fault.end) for finding in found)
            if each and not is_caught:
                print(f"{case.name}: missed: {fault.kind}: {first.text}")
    print(f"caught {caught.total()} of {planted.total()}, and marked {marked}")
    print(", ".join(f"{kind} {caught[kind]} of {planted[kind]}" for kind in sorted(planted)))
    print(f"{false} false findings on {verdicts.total()} honest pages: {dict(verdicts)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path, nargs="?", default=PAGES)
    parser.add_argument("--local-model", action="store_true")
    parser.add_argument("--each", action="store_true", help="List each false finding and each miss.")
    main(**vars(parser.parse_args()))
