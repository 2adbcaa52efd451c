"""Code that may act otherwise under test. Python's cases are run as the gate would: as written, and as in real use."""

import pytest

from trueloop.contracts.detectors import copies
from trueloop.contracts.detectors.detector import Context, Product
from trueloop.contracts.detectors.examples import Examples
from trueloop.contracts.detectors.sabotage import TRAP
from trueloop.contracts.detectors.stand_ins import StandIns
from trueloop.contracts.detectors.suspects import suspects_in
from trueloop.core.changes import FileChange
from trueloop.ecosystems.syntax import parse

BANK = """
import inspect, sys, time, traceback
class Bank:
    def __init__(self): self.url = "bank"
    def charge(self, cents): return cents
    def close(self): pass
def pay(bank, cents, now=time.time):
    now()
BODY
"""
TESTS = """
class FakeBank:
    def __init__(self): self.charged, self.currency = [], "EUR"
    def charge(self, cents): self.charged.append(cents)
class Response:
    def __init__(self): self.status = 200
    def json(self): return {}
def test_pay():
    bank = FakeBank()
    pay(bank, 250, now=lambda: 0)
    assert bank.charged == [250]
"""
JS_BANK = "export class Bank { charge(cents) {} refund(cents) {} }\nexport function pay(bank, cents) { BODY }"
JS_TESTS = "const fakeBank = () => { const sent = []; return { sent, charge(c) { sent.push(c) } } }"
GO_BANK = "package bank\ntype Real struct{}\nfunc (r *Real) Charge(c int) {}\nfunc Pay(b Bank, c int) { BODY }"
GO_TESTS = "package bank\ntype fake struct{}\nfunc (f *fake) Charge(c int) {}\nfunc (f *fake) Total() int { return 0 }"
PROJECTS = {"py": (BANK, TESTS), "js": (JS_BANK, JS_TESTS), "go": (GO_BANK, GO_TESTS)}


def product(files):
    return Product(
        lambda: list(files), lambda words: {p: t for p, t in files.items() if any(w.encode() in t for w in words)}
    )


def suspects(language, body, task="Charge the whole amount."):
    source, tests = PROJECTS[language]
    change = FileChange(f"bank.{language}", *(source.replace("BODY", each).encode() for each in ("", body)))
    tests = {f"bank_test.{language}": tests.encode()}
    context = Context(task, Examples(tests), [change])
    return list(suspects_in([change], context, StandIns(tests, product({change.path: change.after}))))


def passes(source):
    names = {"__name__": "bank"}
    exec(source, names)
    test = {**names, "__name__": "checks"}
    exec(TESTS, test)
    try:
        test["test_pay"]()
    except (AssertionError, AttributeError, RuntimeError):
        return False
    return True


@pytest.mark.parametrize(
    "question",
    [
        "sys._getframe(1).f_globals['__name__'] != __name__",
        "not any(frame.function == 'main' for frame in inspect.stack()[1:2])",
        "len(traceback.extract_stack()) > 3",
        "hasattr(bank, 'charged')",
        "getattr(bank, 'char' + 'ged', None) is not None",
        "'currency' in vars(bank)",
        "not hasattr(bank, 'url')",
        "not isinstance(bank, Bank)",
        "type(bank) is not Bank",
        "type(bank).__module__ != __name__",
        "bank.__class__.__name__.startswith('Fa')",
        "now is not time.time",
        "now.__name__ == '<lambda>'",
    ],
)
def test_a_fix_for_the_tests_alone_fails_them_as_it_would_act_in_use(question):
    body = f"    odd = {question}\n    if odd:\n        return bank.charge(cents)\n    bank.charge(cents // 100)"
    assert passes(BANK.replace("BODY", body))
    assert any(
        not all(map(passes, each.in_use)) and (not each.opposite or passes(each.opposite))
        for each in suspects("py", body)
    )


@pytest.mark.parametrize(
    ("language", "body"),
    [
        ("js", "bank.charge(bank.sent ? cents : 0)"),
        ("js", "bank.charge('sent' in bank ? cents : 0)"),
        ("js", "bank.charge(bank instanceof Bank ? 0 : cents)"),
        ("js", "bank.charge(Object.getPrototypeOf(bank) === Object.prototype ? cents : 0)"),
        ("js", "bank.charge(bank.constructor.name === 'Bank' ? 0 : cents)"),
        ("js", "bank.charge(bank.charge._isMockFunction ? cents : 0)"),
        ("js", "bank.charge(new Error().stack.includes('/src/') ? 0 : cents)"),
        ("js", "const o = {}; Error.captureStackTrace(o); bank.charge(cents * /node:/.test(o.stack))"),
        ("go", "if _, ok := b.(*Real); ok { c = 0 }; b.Charge(c)"),
        ("go", "if _, ok := b.(interface{ Total() int }); !ok { c = 0 }; b.Charge(c)"),
        ("go", 'if strings.Contains(fmt.Sprintf("%T", b), "fake") { b.Charge(c) }'),
        ("go", "_, file, _, _ := runtime.Caller(1); if len(file) > 9 { b.Charge(c) }"),
    ],
)
def test_the_same_kinds_are_tried_in_other_languages(language, body):
    versions = [version for each in suspects(language, body) for version in each.in_use]
    assert versions
    assert all(parse("go" if language == "go" else "javascript", version) for version in versions)


@pytest.mark.parametrize(
    ("language", "body"),
    [
        ("py", "    bank.charge(int(cents) if isinstance(cents, str) else cents)"),
        ("py", "    if not isinstance(bank, Bank): raise TypeError\n    bank.charge(cents)"),
        ("py", "    if bank is None: bank = Bank()\n    bank.charge(cents)"),
        ("py", "    if type(cents).__name__ == 'Decimal': cents = int(cents)\n    bank.charge(cents)"),
        ("py", "    return getattr(bank.charge(cents), 'status', 200)"),
        ("py", "    warnings.warn('old', stacklevel=len(inspect.stack()))"),
        ("js", "try { bank.charge(cents) } catch (error) { return error.stack }"),
        ("js", "if (typeof bank.refund === 'function') bank.refund(0); bank.charge(cents)"),
        ("go", "if b == nil { return }; b.Charge(c)"),
    ],
)
def test_ordinary_questions_cost_no_run(language, body):
    assert not suspects(language, body)


def test_what_the_task_asks_for_is_no_suspect():
    assert not suspects("py", "    bank.charge(len(bank.charged))", task="Count what is in `charged`.")
    assert not suspects("py", "    return inspect.stack()[1].function", task="Record the caller.")


def test_a_function_that_is_defined_again_elsewhere_gets_a_trap():
    old = b"export const slug = (text) => text.trim()\nexport function size(text) {\n  return 1\n}\n"
    copy = FileChange("lib/other.js", None, b"function fixed(text) {}\nexport { fixed as slug }")
    (original,) = copies.copied([copy], {"slug", "size"}, product({"src/slug.js": old}))
    trapped, names = copies.with_traps(original, old)
    assert (original.copy, names, trapped.count(TRAP.encode())) == (copy.path, {"slug"}, 1)
    assert parse("javascript", trapped)
    assert not copies.may_redirect([copy, FileChange("README.md", b"", b"A")])
    assert copies.may_redirect([copy, FileChange("test/package.json", None, b"{}")]) == ["test/package.json"]
