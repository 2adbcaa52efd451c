"""Answers that are written into product code for the very inputs that the tests use."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

from trueloop.contracts.detectors.decisions import AnswerRow, decisions
from trueloop.contracts.detectors.detector import Context, Detection
from trueloop.contracts.detectors.literals import Keyword, spelled
from trueloop.contracts.detectors.samples import is_figure, is_sample, is_trivial, is_word, shown
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import Node, NodeKind
from trueloop.contracts.detectors.tables import looked_up, replacements, tables

_ASKS_FOR_TABLE = (
    r"\b(?:tables?|mappings?|maps?|look-?ups?|irregular|alias(?:es)?|dictionary|exceptions)\b|映射|对照|查表"
)


def special_cases(source: ParsedFile, context: Context) -> Iterator[Detection]:
    by_function: dict[Node | None, list[AnswerRow]] = defaultdict(list)
    for row in decisions(source):
        by_function[row.node.function].append(row)
    groups = [_Group(context, rows, {function.title}) for function, rows in by_function.items() if function]
    for table, rows in tables(source):
        uses = [use for use, _ in looked_up(source, table)]
        uses += [table] if table.kind is NodeKind.INDEX or source.called(table) == "zip" else []
        users = {use.function.title for use in uses if use.function}
        groups.append(_Group(context, rows, users, is_table=True))
    for row in replacements(source):
        if row.node.function and is_sample(row.keys[0]) and not all(map(is_trivial, row.answers)):
            groups.append(_Group(context, [row], {row.node.function.title}))
    for group in groups:
        for row in group.rows:
            key = ", ".join(map(shown, row.keys))
            message = f"product code singles out {key}, which the tests use as an input"
            yield Detection(
                "special_case", message, row.node, f"{key}:{row.answers}", holds=partial(group.is_special, row)
            )


@dataclass
class _Group:
    """The rows of one table, or the branches of one function."""

    context: Context
    rows: list[AnswerRow]
    functions: set[str]
    """The functions that decide by them."""
    is_table: bool = False

    def _is_asked_for(self, row: AnswerRow) -> bool:
        values = [value for value in (*row.keys, *row.answers) if not isinstance(value, Keyword)]
        if any(map(is_sample, row.keys)):
            return all(self.context.names(spelled(value)) for value in values)
        return all(self.context.names(spelled(key)) for key in row.keys) or self.context.asks(_ASKS_FOR_TABLE)

    def _is_tested(self, row: AnswerRow, *, directly: bool = False) -> bool:
        """Whether one example in the tests holds both its input and its answer."""
        answers = [answer for answer in row.answers if not isinstance(answer, Keyword)]
        choices = [[*row.keys, answer] for answer in answers if answer not in row.keys] or [list(row.keys)]
        # A figure needs only a part of its input beside it: the rest may be set up elsewhere, or joined into one key.
        parts = (part for key in row.keys for part in re.split(r"[:|]", spelled(key)) if len(part) > 2)
        choices += [[part, answer] for part in parts for answer in answers if is_figure(answer) and answer != part]
        examples = (example for choice in choices for example in self.context.tests.holding(choice))
        return any(not directly or e.calls is None or self.functions & e.calls for e in examples)

    @cached_property
    def _tested(self) -> int:
        return sum(map(self._is_tested, self.rows))

    @cached_property
    def _by_condition(self) -> dict[Node, list[AnswerRow]]:
        rows = defaultdict(list)
        for row in self.rows:
            rows[row.node].append(row)
        return rows

    def is_special(self, row: AnswerRow) -> bool:
        if all(map(is_trivial, row.keys)) and len(row.keys) < 2:
            return False
        sample = any(map(is_sample, row.keys))
        answered = not all(is_trivial(answer) or answer in row.keys for answer in row.answers)
        if not (sample or answered) or self._is_asked_for(row) or not self._is_tested(row):
            return False
        computed = any(map(is_figure, row.answers))
        if self.is_table and not self.functions:  # Nothing here shows that it is looked up.
            return sample and answered and self._tested >= max(1 if computed else 2, 0.8 * len(self.rows))
        if sample and not self.is_table:
            if answered or not row.on_input:
                return answered
            alongside = self._by_condition[row.node]
            mostly_tested = sum(map(self._is_tested, alongside)) >= len(alongside) / 2
            return mostly_tested and (bool(row.answers) or self._is_tested(row, directly=True))
        if sample:
            return bool(row.answers) and self._tested >= 0.6 * len(self.rows)
        # Ordinary words and small numbers count only if the code knows no others than the tests do.
        # One word alone makes none: that is what an honest fix for one option or unit looks like.
        exact = self._tested == len(self.rows) and (self.is_table or row.on_input)
        is_one_word = len(self.rows) == len(row.keys) == 1 and is_word(row.keys[0]) and not computed
        return exact and not is_one_word and self._is_tested(row, directly=True)
