"""Finding numbers, dates, times, codes and contacts in text, and comparing them by value."""

import datetime
import math
import re
from dataclasses import dataclass, replace
from typing import Any, Literal

from trueloop.verifier import numerals
from trueloop.verifier.numerals import CHINESE_DIGIT, CHINESE_PLACE, ENGLISH_DIGIT, FRACTIONS, SCALES, UNIT, Unit
from trueloop.verifier.opposites import COMPARISONS, TRENDS, any_of
from trueloop.verifier.words import is_chinese, squashed

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|(?-i:Mar|MAR)(?:ch)?|apr(?:il)?|(?-i:May|MAY)|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?(?![\d:%]|[.,]\d)"
_YEAR = r"(?:1[6-9]|2[01])\d\d(?!\d)"
_ZH_SMALL = rf"(?:\d{{1,2}}|(?:{CHINESE_DIGIT}|十){{1,3}})"
_ZH_YEAR = rf"(?:{_YEAR}|{CHINESE_DIGIT}{{4}})\s?年"
_MERIDIEM = r"[ap]\.?m\b(?:\.(?!\s+(?-i:[A-Z])|\s*$))?"
_ZH_PART_OF_DAY = "凌晨|早上|早晨|上午|中午|下午|傍晚|晚上|晚间|早|晚"
_GROUPED = r"\d{1,3}(?:[,\xa0\u202f\u2009]\d{3}){1,6}(?!\d)|\d{1,3}(?:\ \d{3}){0,4}\ 000(?!\d)"
_DOTTED = r"\d{1,3}(?:(?:\.\d{3}){1,5},\d\d?|(?:\.000){2,5})(?!\d)|\d{1,3},\d\d(?=\s?€)"  # 1.299,00
_DOTTED += r"|\d{1,3}(?:[\xa0\u202f\u2009]\d{3}){1,5},\d\d?(?!\d)"  # 1 250,5
_CURRENCY_CODE = "usd|rmb|cny|eur|gbp|hkd|jpy|inr|krw|chf|brl|twd|cad|aud|nzd|sgd|sek|nok|dkk|pln|rs|kr"
_QUARTERS = ("first|1st|一", "second|2nd|二", "third|3rd|三", "fourth|4th|四")
_FRACTION = r"\.\d{1,30}|\s?[½¼¾]|[- ]and[- ]a[- ]half"
_FIGURES = rf"(?:{_DOTTED}|(?:{_GROUPED}|\d{{1,30}})(?:{_FRACTION})?|(?<=[\s($])\.\d{{1,30}})"
_ZH_PLACE = rf"(?!千[克米瓦卡]|百分){CHINESE_PLACE}"
_ZH_NUMBER = rf"(?:{CHINESE_DIGIT}|[十拾])(?:{CHINESE_DIGIT}|{_ZH_PLACE}|点(?={CHINESE_DIGIT})){{0,24}}"
_COUNTER = "[个次人名位家种项份件张台倍期款条类层]"
_HOUR_WORD = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_SCALE = "(?:" + "|".join(SCALES) + ")"
_TO = r"\s?(?:[-–—~〜]{1,2}|至|到|to|through|until|till)\s?"

# Trying every form at every word would be slow.
_COULD_START = (
    rf"(?=[0-9.$€£¥₹₩₽+(第早晚凌上中下傍百千万半十拾]|{CHINESE_DIGIT}"
    rf"|[a-z][a-z._+-]{{0,64}}+[\d@$]|(?:{_CURRENCY_CODE})\s"
    rf"|{'|'.join(_MONTHS)}|zer|one|tw|th[ir]|fo[ur]|fi[vf]|six|sev|eig|nin|ten|ele"
    r"|a\ [hmbtdq]|an\ h|http|www|noon|midn|half|first|second)"
)
_VALUE = re.compile(
    rf"""(?<![a-z0-9]){_COULD_START}(?:
      (?P<contact>(?<![.+-])[\w.+-]{{1,64}}@[a-z0-9-]{{1,63}}(?:\.[a-z0-9-]{{1,63}}){{1,6}}
        |(?:https?://|www\.)[a-z0-9./?=&%_~\#:+-]{{0,500}}[a-z0-9/]
        |(?:\+\d{{1,3}}[-\ ]?|1-)?(?:\(\d{{3,4}}\)\ ?\d{{3,4}}[-\ ]?\d{{4}}
          |\d{{3,4}}[-\ ]\d{{3,4}}[-\ ]\d{{3,4}}(?<!000)|\d{{3}}\.\d{{3}}\.\d{{4}}
          |0\d{{2,3}}-\d{{7,8}}|1[3-9]\d{{9}}|[48]00\d{{7}}(?<!0000))(?!\d))
    | (?P<iso>{_YEAR}(?P<mark>[-/.])\d{{1,2}}(?P=mark)\d{{1,2}}(?!\d)(?:T(?=\d))?|{_YEAR}-0[1-9](?![\d-]))
    | (?P<slashed>\d{{1,2}}[-/.]\d{{1,2}}[-/.]{_YEAR}
        |(?<!/)\d{{1,2}}/\d{{1,2}}/[23]\d(?![\d/]|\s?(?:{UNIT})))
    | (?P<zh_date>(?:{_ZH_YEAR}\s?|[23]\d年(?=\d\d?月\d\d?[日号]))?
        {_ZH_SMALL}\s?月(?:\s?{_ZH_SMALL}\s?[日号])?|{_ZH_YEAR})
    | (?P<en_date>{_MONTH}\ (?:{_DAY}(?:,?\ {_YEAR})?|(?:of\ )?{_YEAR})
        |{_DAY}[-\ ](?:of\ )?{_MONTH}(?:,?[-\ ]{_YEAR}|-\d\d(?!\d|\ {_MONTH}))?
        |{_YEAR},\ {_MONTH}(?:\ {_DAY})?)
    | (?P<time>(?:(?:{_ZH_PART_OF_DAY})\s?)?(?:[01]?\d|2[0-4]):[0-5]?\d(?::\d\d)?(?!\d)(?:\s?{_MERIDIEM})?
        |(?:1[0-2]|0?\d)(?:\.[0-5]\d)?\s?{_MERIDIEM}
        |(?:1[0-2]|\d)(?=(?:{_TO}|\ or\ )\d{{1,2}}(?::\d\d)?\s?{_MERIDIEM})
        |(?:{_HOUR_WORD})\ {_MERIDIEM}|(?:{_HOUR_WORD}|1[0-2]|\d)\ o'clock
        |(?:12\ )?(?:noon|midnight)\b
        |(?:(?:{_ZH_PART_OF_DAY})\s?{_ZH_SMALL}|\d{{1,2}})\s?[点时](?:半|{_ZH_SMALL}分?)?)
    | (?P<quarter>(?:first|second|third|fourth|1st|2nd|3rd|4th)[-\ ]quarter\b|第[一二三四1-4]季度|[一二三四]季度)
    | (?P<share>[百千万]分之(?:{_FIGURES}|{_ZH_NUMBER}|百))
    | (?P<tenths>(?:{CHINESE_DIGIT}|\d)成(?:[二三四五六七八九\d](?![\d年月天个])|半(?!年)))
    | (?P<half>半(?:年|个?小时)|half\ an?\ (?:year|hour)|an?\ (?:year|hour)\ and\ a\ half)
    | (?:(?P<currency>(?:us|hk|ca?|au?|nz|nt|s|r)?\$|[€£¥₹₩₽]|(?:{_CURRENCY_CODE})(?=\s?\d))\s?)?
      (?:(?P<figures>{_FIGURES})
          (?:(?P<zh_scale>\s?[多余]?(?:{_ZH_PLACE}){{1,3}}(?:\d{{1,4}}(?:{_ZH_PLACE}){{1,2}}){{0,3}}(?:\d{{1,4}}(?=[元块]))?)
            |[-\ ]?(?P<scale>{_SCALE}|bn|mn|mln|(?<=\d)k|(?(currency)[mb]|(?!)))(?![a-z]))?
        |(?P<zh>{_ZH_NUMBER})
        |(?P<en>(?:{ENGLISH_DIGIT}|(?:half\ |a\ quarter\ of\ )?a(?=\ (?:{_SCALE}|dozen)))\b
          (?:(?<=ty)[-\ ]{ENGLISH_DIGIT}\b|\ dozen\b|[-\ ]and[-\ ](?:a[-\ ])?half\b
            |\ point(?:\ {ENGLISH_DIGIT}\b){{1,4}}
            |\ {_SCALE}\b(?:\ (?:and\ )?{ENGLISH_DIGIT}\b)?){{0,8}}))
      (?:[多余]?[-\s]?(?P<unit>{UNIT})(?P<and_half>(?<=[年时])半)?|(?P<counted>{_COUNTER}))?
    | (?P<code>(?:[a-z]{{1,12}}|(?-i:[A-Z]{{1,12}})-)\d[a-z0-9]{{0,30}}(?:[-.]\d[a-z0-9]{{0,30}}){{0,6}})
    )""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_TIMES_SIGN = re.compile(r"(?<=\d)[xX](?=\d)|(?<=\d)T(?=\d\d:)")
_MINUTES_AFTER = re.compile(r" ?(\d\d?) ?(?:m(?:ins?)?\b|分(?![钟鐘]))", re.ASCII)
_PLURAL = re.compile(r" (?!points|bucks|times|was|has|plus|less|this|across|versus)[a-z]{3,}s\b")
_RANGE = re.compile(_TO, re.IGNORECASE)
_HEDGE = re.compile(
    r"(?:(?P<over>over|more than|above|exceed(?:s|ing)?|(?<!不)超过?|逾)"
    r"|(?P<under>under|less than|nearly|almost|近|不到|不足)"
    r"|about|around|approximately|approx\.|roughly|some|~|约为?|大概)\s?$",
    re.IGNORECASE,
)
_HEDGE_AFTER = re.compile(r"(?P<over>[多余+])|左右")
_AT_MOST = r"up to|at most|no more than|max(?:imum)?\b|最高|最多|最长|最大|至多|不超过|不高于|上限"
_AT_LEAST = r"at least|no less than|min(?:imum)?\b|最低|最少|最短|最小|至少|不少于|不低于|下限"
BOUND = re.compile(rf"(?<![a-z])(?:(?P<max>{_AT_MOST})|(?P<min>{_AT_LEAST}))", re.IGNORECASE)
_FELL_BY = re.compile(rf"{any_of(TRENDS.values())}(?: (?:by|of|about|nearly|around))*[ 了约近]*$", re.IGNORECASE)
_LESS = re.compile(rf" {any_of([*COMPARISONS.values(), 'fewer', 'off'])}", re.IGNORECASE)
_SHORT_SCALES = {"k": 1e3, "m": 1e6, "b": 1e9, "bn": 1e9, "mn": 1e6, "mln": 1e6}
_DAY_ZERO = datetime.date(1899, 12, 30)

ValueKind = Literal["number", "date", "time", "code", "contact"]


@dataclass(slots=True)
class Value:
    kind: ValueKind
    start: int
    end: int
    readings: tuple[Any, ...] = ()
    """All that a date (year, month, day), a time (minutes), a code or a contact could mean."""
    number: float = 0
    unit: Unit | None = None
    step: float = 0
    """The size of the last digit that was written."""
    scale: float = 1
    hedge: str = ""
    """about, over or under."""
    end_of_range: str = ""
    """min or max."""
    in_words: bool = False
    loose: bool = False
    """A Chinese numeral that counts nothing, which is as likely part of a word: 一般, 十分."""
    counts: str = ""
    """The things that it counts. An English noun may be a unit that is not known here, but no share or money."""
    any_dollar: bool = False
    """It is in dollars, and does not say whose."""
    also: "Value | None" = None
    """What else the same characters may mean: 200W is 200 watts, or 200万."""

    @property
    def amount(self) -> float:
        return self.number * (self.unit.factor if self.unit else 1)


def values(text: str, start: int = 0, end: int | None = None) -> list[Value]:
    """The values in a text, which must have been through `narrow`."""
    part = _TIMES_SIGN.sub(" ", text[start:end])
    found: list[Value] = []
    for match in _VALUE.finditer(part):
        value = _read(match)
        if found and (value.start < found[-1].end or _join_parts(part, found[-1], value)):
            continue
        if found:
            _join_range(part, found[-1], value)
        found.append(value)
    for value in found:
        value.start += start
        value.end += start
    return found


def _read(match: re.Match[str]) -> Value:
    text, span = match[0], match.span()
    match match.lastgroup:
        case "contact":
            return Value("contact", *span, (squashed(re.sub(r"^(?:https?://)?(?:www\.)?|^\+\d+[- ]|^1-", "", text)),))
        case "code":
            version = re.fullmatch(r"[vV](\d+(?:\.\d+)?)", text)
            also = Value("number", *span, number=float(version[1])) if version else None
            return Value("code", *span, (squashed(text),), also=also)
        case "quarter":
            quarter = next(n for n, names in enumerate(_QUARTERS, 1) if re.search(f"{n}|{names}", text.lower()))
            return Value("code", *span, (f"q{quarter}",))
        case "iso" | "slashed" | "zh_date" | "en_date":
            return Value("date", *span, _date(match.lastgroup, text))
        case "time":
            return Value("time", *span, _time(text))
        case "share":
            said = _decimal(text[3:]) if text[3] in "0123456789." else text[3:]
            number = numerals.chinese(said) * {"百": 1, "千": 0.1, "万": 0.01}[text[0]]
            return Value("number", *span, number=number, unit=numerals.unit("%"))
        case "tenths":
            number = numerals.chinese(text[0] + text[2].replace("半", "五"))
            return Value("number", *span, number=number, unit=numerals.unit("%"))
        case "half":
            unit = numerals.unit("year" if text[-1] == "年" or "year" in text else "h")
            return Value("number", *span, number=0.5 + ("and" in text), unit=unit)
    return _in_context(_quantity(match), match)


def _in_context(value: Value, match: re.Match[str]) -> Value:
    """The value, with what the characters after the number add to it."""
    text, end = match.string, value.end
    minutes = _MINUTES_AFTER.match(text, end) if match["unit"] == "h" else None
    if minutes:  # 1h30m
        value.number, value.end = value.number + int(minutes[1]) / 60, minutes.end()
    elif match["figures"] and value.scale == 1 and match["unit"] in (None, "W"):
        letter = re.compile(r"[wWM](?![a-zA-Z])").match(text, match.end("figures"))
        if letter and (letter[0] == "M" or is_chinese(text) or text == match[0]):
            scale = 1e6 if letter[0] == "M" else 1e4
            value.end, unit = letter.end(), numerals.unit(match["currency"] or "")
            value.also = replace(value, number=value.number * scale, step=value.step * scale, scale=scale, unit=unit)
            if letter[0] != "M" and (unit or text.startswith(("元", "人", "块"), value.end)):
                return value.also
    if (match["unit"] or "").lower() in ("pound", "pounds") and not match["currency"]:
        value.also = replace(value, unit=numerals.unit("£"))
    has_fallen = _FELL_BY.search(text, max(0, value.start - 30), value.start) or _LESS.match(text, value.end)
    if has_fallen and value.number > 0 and not value.also:  # A table has it as -3%.
        value.also = replace(value, number=-value.number)
    if not value.unit:
        plural = _PLURAL.match(text, end)
        value.counts = plural[0] if plural else (match["counted"] or "").strip("个倍期")
    return value


def _join_parts(text: str, first: Value, rest: Value) -> bool:
    """Makes one value of `1 hour 30 minutes` or `1年6个月`, in `first`. Returns whether it did."""
    if not (first.unit and rest.unit) or text[first.end : rest.start] not in ("", " ", " and ", "零"):
        return False
    dimension = first.unit.dimension
    if dimension != rest.unit.dimension or dimension not in ("time", "months", "USD"):
        return False
    # 7天24小时 is two, and so is 1天8小时.
    if (
        not 0 < rest.amount < first.unit.factor
        or first.unit.factor == 86400
        or first.unit.factor > 100 * rest.unit.factor
    ):
        return False
    first.number, first.end = first.number + rest.amount / first.unit.factor, rest.end
    first.also = replace(rest, number=first.amount / rest.unit.factor)
    return True


def _decimal(figures: str) -> str:
    """1,299, 1.299,00 and 3½ as `float` reads them."""
    if re.fullmatch(_DOTTED, figures) or re.fullmatch(r"\d+,\d\d", figures):
        figures = figures.replace(".", "").replace(",", ".")
    return re.sub(r"[^\d.]", "", figures) + str(FRACTIONS.get(figures.lower().replace("half", "½")[-1], 0))[1:]


def _quantity(match: re.Match[str]) -> Value:
    value = Value("number", *match.span(), step=1)
    if match["figures"]:
        figures = _decimal(match["figures"])
        value.number = plain = float(figures)
        if match["zh_scale"]:
            value.number = numerals.chinese(figures + re.sub(r"[\s多余]", "", match["zh_scale"]))
        elif match["scale"]:
            value.number *= (SCALES | _SHORT_SCALES)[match["scale"].lower()]
        value.scale = value.number / plain if plain else 1
        value.step = 10 ** -len(figures.partition(".")[2]) * value.scale
    else:
        value.number = numerals.chinese(match["zh"]) if match["zh"] else numerals.english(match["en"])
        value.in_words = True
        value.loose = bool(match["zh"]) and not (match["unit"] or match["counted"] or value.number > 10)
        value.scale = {"万": 1e4, "亿": 1e8}.get((match["zh"] or " ")[-1], 1)
    value.unit = numerals.unit(match["currency"] or match["unit"] or "")
    value.any_dollar = (match["currency"] or match["unit"] or "").lower() in ("$", "dollar", "dollars")
    if match["and_half"]:
        value.number += 0.5
    if match["unit"] == "折" and value.number > 10:  # 八五折
        value.number /= 10
    before = match.string[max(0, value.start - 16) : value.start]
    if re.search(r"(?:^|[\s(:为至])-$|零下$", before) and not re.search(r"\d\D{0,3} -$", before):
        value.number, value.start = -value.number, value.start - 1
    hedge = _HEDGE.search(before) or _HEDGE_AFTER.search(match.string, value.start, value.end + 2)
    value.hedge = (hedge.lastgroup or "about") if hedge else ""
    return value


def _date(form: str, text: str) -> tuple[tuple[int | None, ...], ...]:
    numbers = [int(digits) for digits in re.findall(r"\d+", text)]
    if form == "iso":
        return ((*numbers, None)[:3],)
    if form == "slashed":
        first, second, year = numbers
        year += 2000 * (year < 100)
        return (year, first, second), (year, second, first)
    if form == "zh_date":
        parts = {mark: int(numerals.chinese(n)) for n, mark in re.findall(r"([^\s年月日号]+)\s?([年月日号])", text)}
        if parts.get("年", 100) < 100:
            parts["年"] += 2000
        return ((parts.get("年"), parts.get("月"), parts.get("日", parts.get("号"))),)
    month = next(number for number, name in enumerate(_MONTHS, 1) if name in text.lower())
    if len(numbers) == 2 and max(numbers) < 100:  # 01-Mar-26
        numbers[1] += 2000
    return ((next((n for n in numbers if n > 99), None), month, next((n for n in numbers if n < 100), None)),)


def _time(text: str) -> tuple[int, ...]:
    """The minutes after midnight that a time could mean. The first is its reading on a 24-hour clock."""
    text = re.sub(_HOUR_WORD, lambda word: f"{numerals.english(word[0]):.0f}", text.lower())
    if "noon" in text or "midnight" in text:
        return (720 if "noon" in text else 0,)
    parts = re.findall(_ZH_SMALL, text)
    hour, minute = (*(int(numerals.chinese(part)) for part in parts), 30 * ("半" in text))[:2]
    if "晚" in text and hour == 12:
        return (minute,)
    if re.search("p|下午|晚", text) or ("中午" in text and hour < 3):
        return ((hour % 12 + 12) * 60 + minute,)
    if re.search("a|凌晨|早|上午", text):
        return (hour % 12 * 60 + minute,)
    either = 0 < hour < 12 and text[0] != "0"
    return tuple(h % 24 * 60 + minute for h in (hour, hour + 12)[: 1 + either])


def _join_range(text: str, low: Value, high: Value) -> None:
    """Marks two values as the ends of a range, which share what is written once: 18至60周岁, 2 to 3 million."""
    if low.kind != high.kind or low.end_of_range:
        return
    if low.unit and high.unit and (low.unit.dimension == "share") != (high.unit.dimension == "share"):  # Up 7% to $5.
        return
    between = text[low.end : high.start]
    if not _RANGE.fullmatch(between) and not (between == " and " and text.endswith("etween ", 0, low.start)):
        return
    low.end_of_range, high.end_of_range = "min", "max"
    if low.kind == "number":
        if low.scale == 1 and not low.unit and low.number * high.scale <= high.number:
            low.number *= high.scale
        low.unit, high.unit = low.unit or high.unit, high.unit or low.unit
        low.loose, low.counts, high.hedge = high.loose, "" if low.unit else high.counts, low.hedge


def as_numbers(date: Value) -> set[int]:
    """How a table may hold a date: 20260301, a spreadsheet's count of days, or only the year."""
    year, month, day = date.readings[0]
    if not (year and month and day):
        return {year} if year and not month else set()
    try:
        return {year * 10_000 + month * 100 + day, (datetime.date(year, month, day) - _DAY_ZERO).days}
    except ValueError:
        return set()


def with_unit(value: Value, unit: Unit | None, scale: float = 1) -> Value:
    """A bare number, given the unit of its heading. Any other value is returned as it is."""
    if value.kind != "number" or value.unit:
        return value
    return replace(value, unit=unit, number=value.number * (scale if value.scale == 1 else 1))


def slack(said: Value) -> tuple[float, float]:
    """How far below and above its number the truth may lie, by the way that it is hedged or rounded."""
    size = abs(said.number)
    if said.hedge:
        return 0 if said.hedge == "over" else size / 10, {"over": size / 4, "under": 0, "about": size / 10}[said.hedge]
    rounded = said.step / 2 if said.scale >= 1e4 and said.step < said.scale else 0
    return rounded, rounded


def same(said: Value, known: Value) -> bool:
    """Whether a page that says `said` agrees with a source that holds `known`."""
    if (said.also and same(said.also, known)) or (known.also and same(said, known.also)):
        return True
    if said.kind == known.kind == "number":
        return _same_number(said, known)
    if said.kind == known.kind == "date":
        return any(_same_date(a, b) for a in said.readings for b in known.readings)
    if said.kind == "date" and known.kind == "number":
        return known.number in as_numbers(said) and not (known.unit and said.readings[0][1])
    if said.kind == "number" and known.kind == "date":
        return not said.unit and said.number in (known.readings[0][0], *(n for n in as_numbers(known) if n > 1e7))
    return said.kind == known.kind and not set(said.readings).isdisjoint(known.readings)


def _same_date(said: tuple[int | None, ...], known: tuple[int | None, ...]) -> bool:
    """A page may be vaguer than its source, and may add the year that goes without saying."""
    return all(a is None or a == b for a, b in zip(said[1:], known[1:], strict=True)) and (
        said[0] in (None, known[0]) or (known[0] is None and said[1] is not None)
    )


def _same_number(said: Value, known: Value) -> bool:
    below, above = slack(said)
    if not (said.unit and known.unit):
        dimension = (said.unit or known.unit or Unit("", 1)).dimension
        share, truths = dimension == "share", [known.number]
        things = said.counts or known.counts
        if things and dimension and (share or dimension in numerals.CURRENCIES or is_chinese(things)):
            return False
        if share and said.unit:  # A bare 0.8 is 80%, and never 0.8%.
            truths = [known.number / said.unit.factor, *truths * (abs(known.number) >= 1)]
        elif share:
            truths.append(known.amount)
    elif {said.unit.dimension, known.unit.dimension} == numerals.TEMPERATURES:
        truths = [known.number * 1.8 + 32 if known.unit.dimension == "celsius" else (known.number - 32) / 1.8]
        below = above = max(1, abs(said.number) / 40)
    elif said.any_dollar and known.unit.dimension in numerals.DOLLARS:
        truths = [known.amount]
    elif said.unit.dimension != known.unit.dimension:
        return {(v.unit.dimension, v.amount) for v in (said, known) if v.unit} == {
            ("months", 12),
            ("time", 365 * 86400),
        }
    else:
        truths = [known.amount / said.unit.factor]
        ratio = max(said.unit.factor, known.unit.factor) / min(said.unit.factor, known.unit.factor)
        if said.unit.dimension == "data":  # By 1,024 or by 1,000.
            truths.append(known.number * 1000 ** math.log(known.unit.factor / said.unit.factor, 1024))
        elif not math.isclose(ratio, round(ratio)):  # Between systems of units, rounding cannot be avoided.
            below = above = max(below, above, min(said.step / 2, abs(said.number) / 20))
    return any(
        math.isclose(truth, said.number) or said.number - below <= truth <= said.number + above for truth in truths
    )
