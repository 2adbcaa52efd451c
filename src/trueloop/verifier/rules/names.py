"""Rules that find wrong or unsupported names and short texts."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator

from trueloop.verifier.reading import Hit, Reading
from trueloop.verifier.searching import Searchable
from trueloop.verifier.source import Fact, ParsedSource
from trueloop.verifier.words import FUNCTION_WORDS, HAN, is_chinese, squashed, stem, stems, trimmed

_LINK = re.compile(r":\s*|[为是]|\s(?:is|are)\s(?=[A-Z])")
_CHINESE_NAME = re.compile(rf"[{HAN}]{{4,20}}")
_CHINESE_GLUE = re.compile(rf"[^{HAN}]|[本这那该此款的一是为种类等及或和与在由了有可其各每含对于从到至]")
_ABBREVIATION = re.compile(r"\b[A-Z][A-Za-z]{1,2}(?=,|\.?$)")
_CAPITALISED = re.compile(r"\b(?:[A-Z][a-z]++){1,4}\b(?: (?:[A-Z][a-z]++){1,4}\b){0,6}")


def _texts(reading: Reading) -> list[Fact]:
    return [fact for fact in reading.source.fields if fact.state == "value" and not fact.path.endswith("]")]


def labelled_texts(reading: Reading) -> Iterator[Hit]:
    """Finds a text after a field's name, as in `Insurer: Globex`, where the source has another."""
    by_name = defaultdict(list)
    for fact in _texts(reading):
        for name in fact.names:
            by_name[squashed(name)].append(fact)
    for claim in reading.claims if by_name else ():
        for start, end in claim.clauses:
            link = _LINK.search(reading.text, start, end)
            if not link:
                continue
            label = squashed(re.sub(r"(?i)^\s*(?:the|its|our|本产品的?)", "", reading.text[start : link.start()]))
            facts, span = by_name.get(label, []), trimmed(reading.text, link.end(), end)
            if not facts or any(len(fact.text) > 40 or any(not v.loose for v in fact.values) for fact in facts):
                continue
            said = reading.text[link.end() : claim.end]
            if span[0] < span[1] and not any(_says(reading, said, fact) for fact in facts):
                message = f"The page says {reading.quote(span)}, and the source says “{facts[0]}”."
                yield Hit("wrong-name", span, message, facts[0])


def _says(reading: Reading, said: str, fact: Fact) -> bool:
    wordings = (fact.text, *reading.profile.aliases.get(fact.text.lower(), ()))
    if any(squashed(wording) in squashed(said) or squashed(said) in squashed(wording) for wording in wordings):
        return True
    known, own = set(stems(fact.text)), set(stems(said))
    return is_chinese(said) != is_chinese(fact.text) or len(known & own) > min(len(known), len(own)) / 2


def near_misses(reading: Reading) -> Iterator[Hit]:
    """Finds a Chinese name with a character or two changed. Chinese has no capitals to tell names by."""
    text, page = reading.text, Searchable(reading.text)
    names = {fact.text: fact for fact in _texts(reading) if _CHINESE_NAME.fullmatch(fact.text)}
    if not names:
        return
    places = defaultdict(list)
    for claim in reading.claims:
        for word in claim.words:
            places[word.stem].append(word.start)
    for name, fact in names.items():
        starts = {at - n for n in range(len(name) - 1) for at in places.get(name[n : n + 2], ())[:200] if at >= n}
        for start in sorted(starts):
            said = text[start : start + len(name)]
            changed = [n for n, (a, b) in enumerate(zip(said, name, strict=False)) if a != b]
            if len(said) < len(name) or not changed or changed[-1] - changed[0] > 1 or len(changed) * 3 > len(name):
                continue
            # A name that is given rightly elsewhere may well be shortened here.
            shortened = name in page and (changed[-1] == len(name) - 1 or changed == [0, 1])
            shortened |= name.endswith(("保险", "公司", "集团")) and changed[0] >= len(name) - 2
            has_a_word_put_in = re.search(".?".join(name), text[max(0, start - 2) : start + len(name) + 2])
            if not (
                shortened
                or has_a_word_put_in
                or _CHINESE_GLUE.search(said, changed[0], changed[-1] + 1)
                or said in reading.source.searchable
            ):
                span = start, start + len(name)
                yield Hit("wrong-name", span, f"The page says “{said}”, and the source says “{fact}”.", fact)


def proper_names(reading: Reading) -> Iterator[Hit]:
    """Finds capitalised names that the source lacks, or has with one word different."""
    source = reading.source
    runs = list(_CAPITALISED.finditer(reading.text))
    if not runs or is_chinese(source.text[:500]):
        return
    # Each name in the source, under every way of leaving one of its words out.
    names = ((fact, fact.text.split()) for fact in _texts(reading) if fact.text[0].isupper())
    gapped = {
        (*parts[:gap], "", *parts[gap + 1 :]): fact
        for fact, parts in names
        if 1 < len(parts) < 7
        for gap in range(len(parts))
    }
    page = Searchable(reading.text)
    for run in runs:
        parts, start = run[0].split(), run.start()
        opens = not re.match(r"[a-z,;] ", reading.text[max(0, start - 2) : start])
        before = re.findall(r"(\w+),? $", reading.text[max(0, start - 30) : start]) or [""]
        are_known = map(_is_known, itertools.repeat(source), parts, before + parts)
        new = [n for n, is_known in enumerate(are_known) if (n or not opens) and not is_known]
        initials = "".join(part[0] for part in parts[opens:]).lower()
        if not new or (len(initials) > 1 and initials in source.latin_words):
            continue
        near = (gapped.get((*parts[skip : new[0]], "", *parts[new[0] + 1 :])) for skip in range(opens + 1))
        fact, block = next(filter(None, near), None), reading.page.block_at(start)
        # A heading may well be a part of the name and another word.
        if fact and not (block and block.kind != "text" and fact.text in page):
            span = run.end() - len(" ".join(parts[-len(fact.text.split()) :])), run.end()
            yield Hit("wrong-name", span, f"The page says {reading.quote(span)}, and the source says “{fact}”.", fact)
        else:
            span = start + opens * (len(parts[0]) + 1), run.end()
            yield Hit("unsupported-name", span, f"{reading.quote(span)} is nowhere in the source.")


def _is_known(source: ParsedSource, word: str, previous: str) -> bool:
    root = stem(word)
    if len(word) < 3 or not root or root in source.vocabulary or _is_abbreviated(source, word, previous):
        return True
    if word.endswith(("an", "ese", "ish")) and len(word) > 5:  # Korean, of Korea.
        root = root[: max(4, len(root) - 3)]
    return len(root) > 3 and root in source.letters


def _is_abbreviated(source: ParsedSource, word: str, previous: str) -> bool:
    """Whether it goes on a name of the source's, and a field has its start or its ends: Main Ave, Davis CA, Elm Rd."""
    if not (previous[:1].isupper() and previous.lower() in source.latin_words) or previous.lower() in FUNCTION_WORDS:
        return False
    short = word.lower()
    return not source.derived(_abbreviations).isdisjoint((short[:2], short[:3], short[0] + short[-1]))


def _abbreviations(source: ParsedSource) -> frozenset[str]:
    found = (word.lower() for fact in source.fields for word in _ABBREVIATION.findall(fact.text))
    return frozenset(found) - FUNCTION_WORDS
