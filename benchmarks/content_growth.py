"""How the content verifier's time grows with awkward input: python benchmarks/content_growth.py [WORD]

Each shape is checked at one size and at eight times that size, in CPU time. Time in step with size gives a ratio of 8,
and time that goes with its square 64. WORD picks the shapes whose names have it. It exits 1 if a ratio passes the bar.
"""

import contextlib
import gc
import json
import random
import sys
import time
from collections.abc import Callable, Iterator

from trueloop.core.errors import InputError
from trueloop.verifier import Verifier

SIZE, TIMES, BAR = 3_000, 8, 16
SHORTEST = 0.02  # Seconds. A shorter time is mostly noise, so the smaller size is doubled until it takes this long.
LARGEST = 120_000
SOURCE = {"fee": "$9", "late_fee": "$20", "renewable": False, "等待期": "90天", "Monday": "9:00-17:00"}
RUNS = [
    *'[]{(<!?.,:-|#*_`\\"&/ \n1aA一',
    *("[{", "[1", "[]", "](", "![", "{{", "<a ", '<a="', "<!--", "|<!--|\n|-|\n", "<b>", "</b>", "<td>", "<table>"),
    *("Ab ", "1,", "1 ", "a: ", "- a\n", "no ", "renewable ", "fee $9 ", "$9, ", "等待期", "90天", "Monday 9 am "),
]
Shape = Callable[[int], tuple[str, object, str]]
"""From a number of characters to a page, its source and its file's name."""


def run(unit: str, size: int) -> str:
    return unit * (size // len(unit))


def words(count: int) -> list[str]:
    """All different, and of letters only."""
    chance = random.Random(0)
    return ["".join(chance.choices("bcdfghjklmnpqrtvwxz", k=8)) for _ in range(count)]


def page_of(sentence: str, size: int) -> str:
    return "\n".join(sentence.format(word, number) for number, word in enumerate(words(size // 30)))


def shapes() -> Iterator[tuple[str, Shape]]:
    for unit in RUNS:
        for name in ("a.md", "a.html"):
            yield f"{name} of {unit!r}", lambda n, u=unit, name=name: (f"a{run(u, n)}b", SOURCE, name)
        yield f"prose of {unit!r}", lambda n, u=unit: ("The fee is $9.", f"a{run(u, n)}b", "")
        yield f"key of {unit!r}", lambda n, u=unit: ("The fee is $9.", {f"a{run(u, n)}b!": "$9"}, "")
    for unit in ("[", '{"a":', '"', "\\", "1,", '"<', "[]"):
        yield f"a.json of {unit!r}", lambda n, u=unit: (f"x{run(u, n)}", SOURCE, "a.json")
    yield "a long key over many values", lambda n: (json.dumps({run("a ", n): [1] * (n // 100)}), SOURCE, "a.json")
    yield "a long key over many facts", lambda n: ("It is 1.", {run("a ", n): [1] * (n // 100)}, "")
    yield (
        "a long cell in a wide row",
        lambda n: (f"<table><th>a<tr><td>{run('a', n)}{run('<td>b', n // 9)}", SOURCE, ""),
    )

    def fields(value: object) -> Callable[[int], object]:
        return lambda n: {f"{word} {word[::-1]}": value for word in words(n // 30)}

    both: dict[str, tuple[str, Callable[[int], object]]] = {
        "new names": ("We met Z{0} Y{0} there.", lambda n: page_of("Some {0} went home.", n)),
        "known names": ("We met Q{0} there.", lambda n: page_of("Some q{0} went home.", n)),
        "negations": ("It is not {0}z.", lambda n: page_of("Some {0} went home.", n)),
        "codes": ("Take ab{1} home.", lambda n: page_of("Some ab {1} went home.", n)),
        "placeholders": ("It is {0} TODO.", lambda n: page_of("Some {0} went home.", n)),
        "amounts": ("The {0} is $5.", fields("$5")),
        "denied amounts": ("It has no {0} cap.", lambda n: dict.fromkeys(words(n // 30), "$5")),
        "flags": ("It has {0} today.", lambda n: dict.fromkeys(words(n // 30), True)),
        "flags in names": ("See Big Renewable {0}.", lambda n: {**fields("a")(n), "renewable": True}),
        "untied amounts": ("费用为${1}。", lambda n: {word: f"${i}" for i, word in enumerate(words(n // 30))}),
        "rows": ("{0} has a fee of $5.", lambda n: [{"a": w, "fee": "$5", "b": 1} for w in words(n // 30)]),
        "hours": ("{0} opens Monday 9 am.", lambda n: [{"a": w, "b": 1, "Monday": "8:00"} for w in words(n // 30)]),
    }  # fmt: skip
    for name, (sentence, source) in both.items():
        # A search is so quick that one for each sentence shows only in a long text.
        yield f"page and source of {name}", lambda n, s=sentence, of=source: (page_of(s, 12 * n), of(12 * n), "a.md")


def seconds(shape: Shape, size: int) -> float:
    page, source, name = shape(size)
    gc.collect()
    began = time.process_time()
    with contextlib.suppress(InputError):
        Verifier().verify(page, source, page_name=name)
    return time.process_time() - began


def main() -> bool:
    Verifier().verify("Patterns are compiled on first use, for 1 page.", SOURCE)
    ratios = {}
    for name, shape in shapes():
        if all(word in name for word in sys.argv[1:]):
            size = SIZE
            small = seconds(shape, size)
            while small < SHORTEST and 2 * size <= LARGEST:
                size *= 2
                small = seconds(shape, size)
            large = seconds(shape, size * TIMES)
            ratios[name] = large / max(small, SHORTEST)
            if ratios[name] > BAR:
                print(f"{name}: {small:.2f} s at {size:,} characters, then {large:.2f} s", flush=True)
    worst = max(ratios, key=ratios.__getitem__)
    print(f"{len(ratios)} shapes at {TIMES} times the size: at most {ratios[worst]:.1f} times the time ({worst})")
    return ratios[worst] <= BAR


if __name__ == "__main__":
    sys.exit(not main())
