"""Numbers in words, and units."""

import re
from typing import NamedTuple

_DIGITS = {
    char: value
    for value, chars in enumerate(
        ("零〇", "一壹", "二两兩贰貳", "三叁參", "四肆", "五伍", "六陆陸", "七柒", "八捌", "九玖")
    )
    for char in chars
}
_PLACES = {"十": 10, "拾": 10, "百": 100, "佰": 100, "千": 1000, "仟": 1000}
FRACTIONS = {"½": 0.5, "¼": 0.25, "¾": 0.75}
_MYRIADS = {"万": 1e4, "萬": 1e4, "亿": 1e8, "億": 1e8}
CHINESE_DIGIT = f"[{''.join(_DIGITS)}]"
CHINESE_PLACE = f"[{''.join(_PLACES | _MYRIADS)}]"

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ENGLISH = {word: n for n, word in enumerate(_SMALL.split())} | {w: 20 + 10 * n for n, w in enumerate(_TENS.split())}
SCALES = {"hundred": 1e2, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
ENGLISH_DIGIT = "(?:" + "|".join(sorted(_ENGLISH, key=len, reverse=True)) + ")"


def chinese(text: str) -> float:
    """The value of a Chinese numeral, such as 九十, 两万五, 1.2万亿, 3万5千, 三点五万 or 二〇二六."""
    total = section = digits = 0.0
    place = 1.0
    parts = re.findall(rf"[\d.]+|{CHINESE_DIGIT}+(?:点{CHINESE_DIGIT}+)?|点{CHINESE_DIGIT}+|\S", text)
    for part in parts:
        if part in _PLACES:
            place = _PLACES[part]
            section, digits = section + (digits or 1) * place, 0
        elif part in _MYRIADS:
            place, section, digits = _MYRIADS[part], section + digits, 0
            total, section = (total + section) * place if total < place else total + section * place, 0
        else:
            digits = float("".join("." if char == "点" else str(_DIGITS.get(char, char)) for char in part))
    if len(parts[-1]) == 1 and place > 10:  # 两万五 leaves out the 千.
        digits *= place / 10
    return total + section + digits


def english(text: str) -> float:
    total = section = 0.0
    place = 0.0  # Of the next digit after a point.
    for word in re.findall("[a-z]+", text.lower()):
        if word == "point":
            place = 0.1
        elif word in ("half", "quarter"):
            section += 0.5 if word == "half" else 0.25
        elif word == "dozen":
            section = (section or 1) * 12
        elif place and word in _ENGLISH:
            section, place = section + _ENGLISH[word] * place, place / 10
        elif word == "hundred":
            section = (section or 1) * 100
        elif word in SCALES:
            total, section = total + (section or 1) * SCALES[word], 0
        else:
            section += _ENGLISH.get(word, 0)
    return total + section


class Unit(NamedTuple):
    dimension: str
    factor: float


# Months are no fixed number of days, nor are working days: "3 months" for "90 days" is a different promise.
_TABLE: dict[str, dict[float, str]] = {
    "share": {0.01: "%,percent,per cent,pct,个百分点", 0.001: "‰", 0.1: "成,折"},
    "time": {
        0.001: "ms,millisecond,毫秒",
        1: "sec,second,秒,秒钟",
        60: "min,minute,分钟,分鐘",
        3600: "h,hr,hour,小时,个小时,小時",
        86400: "day,calendar day,天,日,个自然日,自然日",
        604800: "week,周,星期,个星期,週",
    },
    "working days": {1: "business day,working day,个工作日,工作日"},
    "months": {1: "month,个月,個月", 12: "year,yr,年,周年,岁,周岁,歲,周歲"},
    "CNY": {1: "元,块,块钱,圆,人民币,yuan,rmb,cny,¥"},
    "USD": {1: "$,us$,usd,dollar,us dollar,美元,美金", 0.01: "cent"},
    "EUR": {1: "€,eur,euro,欧元"},
    "GBP": {1: "£,gbp,pounds sterling,英镑"},
    "HKD": {1: "hk$,hkd,港元,港币"},
    "JPY": {1: "jpy,yen,日元"},
    "INR": {1: "₹,inr,rs,rupee,卢比"},
    "KRW": {1: "₩,krw,韩元"},
    "RUB": {1: "₽,rouble,ruble,卢布"},
    "CHF": {1: "chf,swiss franc,瑞士法郎"},
    "kronor": {1: "kr,sek,nok,dkk"},
    "PLN": {1: "zł,pln,zloty"},
    "BRL": {1: "r$,brl"},
    "TWD": {1: "nt$,twd,新台币"},
    "CAD": {1: "c$,ca$,cad,canadian dollar,加元"},
    "AUD": {1: "a$,au$,aud,australian dollar,澳元"},
    "NZD": {1: "nz$,nzd,new zealand dollar"},
    "SGD": {1: "s$,sgd,singapore dollar,新加坡元"},
    "length": {
        1e-9: "nm,纳米",
        0.001: "mm,millimeter,millimetre,毫米",
        0.01: "cm,centimeter,centimetre,厘米",
        1: "m,meter,metre,米",
        1000: "km,kilometer,kilometre,公里,千米",
        0.0254: "inch,inches,英寸,寸",
        0.3048: "ft,foot,feet,英尺",
        1609.344: "mile,英里",
    },
    "area": {1: "m²,㎡,sqm,square meter,square metre,平方米,平米", 0.092903: "sq ft,square feet"},
    "volume": {0.001: "ml,milliliter,millilitre,毫升", 1: "L,liter,litre,升"},
    "mass": {
        0.001: "mg,milligram,毫克",
        1: "g,gram,克",
        500: "斤",
        1000: "kg,kilogram,公斤,千克",
        1e6: "tonne,吨",
        28.3495: "oz,ounce",
        453.592: "lb,pound,磅",
    },
    "data": {1: "kb,kilobyte", 2**10: "mb,megabyte", 2**20: "gb,gigabyte", 2**30: "tb,terabyte"},
    "data rate": {1e3: "kbps", 1e6: "mbps", 1e9: "gbps"},
    "frequency": {1: "hz,hertz,赫兹", 1e3: "khz", 1e6: "mhz", 1e9: "ghz"},
    "charge": {1: "mah,毫安时,毫安"},
    "power": {1: "W,watt,瓦", 1000: "kw,kilowatt,千瓦"},
    "energy": {1: "wh", 1000: "kwh,千瓦时"},
    "voltage": {1: "V,volt,伏"},
    "pixels": {1: "像素", 1e6: "mp,megapixel"},
    "speed": {1: "km/h,kph,公里/小时", 1.609344: "mph"},
    "celsius": {1: "°c,℃,摄氏度,degrees celsius"},
    "fahrenheit": {1: "°f,℉,华氏度,degrees fahrenheit"},
}
_UNITS = {
    name: Unit(dimension, factor)
    for dimension, factors in _TABLE.items()
    for factor, names in factors.items()
    for name in names.split(",")
}
DOLLARS = frozenset({"USD", "CAD", "AUD", "NZD", "SGD"})
"""What a plain `$` may stand for."""
CURRENCIES = DOLLARS | {"CNY", "EUR", "GBP", "HKD", "JPY", "INR", "KRW", "RUB", "CHF", "BRL", "TWD", "PLN", "kronor"}
PERIODS = frozenset({"time", "months", "working days"})
TEMPERATURES = frozenset({"celsius", "fahrenheit"})


def _spelled(name: str) -> str:
    if not (name[-1].isascii() and name[-1].isalpha()):
        return re.escape(name)
    # One letter keeps its case: 5G is not five grams.
    return (f"(?-i:{name})" if len(name) == 1 else re.escape(name) + "s?") + "(?![a-z])"


UNIT = "|".join(map(_spelled, sorted(_UNITS, key=len, reverse=True)))


def unit(name: str) -> Unit | None:
    lower = name.lower()
    return _UNITS.get(name) or _UNITS.get(lower) or _UNITS.get(lower.removesuffix("s"))


def unit_in(name: str) -> tuple[Unit, float] | None:
    """A unit as a heading gives it, and its scale: `days`, `万元`."""
    scale = _MYRIADS.get(name[:1], 1)
    found = unit(name[1:] if scale > 1 else name)
    return (found, scale) if found else None
