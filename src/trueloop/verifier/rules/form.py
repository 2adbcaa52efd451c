"""Faults that need no source: leftovers, holes, and text that breaks off or repeats."""

import bisect
import itertools
import re
from collections.abc import Iterator

from trueloop.verifier.reading import Hit, Reading
from trueloop.verifier.words import HAN, is_chinese, squashed

_OPENING = r"^(?:(?:sure|certainly|of course|okay|absolutely)[!,.] ?)?"
_WRITING = r"(?:page|summary|overview|description|article|copy|draft|html|markdown|json|version|text|answer)"
# Kind: (words of which a match holds at least one, in lower case; the pattern; the message).
_LEFTOVERS = {
    "leftover-template": (
        ("{", "}}", "%", "[["),
        r"\{\{[^{}\n]{0,200}\}\}|\{%[^{}\n]{0,200}%\}|<%[^<>\n]{0,200}%>|[$#]\{[^{}\n]{0,200}\}|\{[^\W\d][\w.]{0,60}\}"
        r"|\{{2,}+\w{0,60}|%\(\w{1,60}\)[sd]|(?<![\w%])%[sd](?![a-z])|\[\[[^\W\d][\w .]{0,60}\]\]",
        "A template was not filled in",
    ),
    "placeholder": (
        ("todo", "tb", "fixme", "lorem", "xx", "[", "【", "待", "此处", "占位", "placeholder", "__", "??", "？？"),
        r"(?-i:(?<![A-Za-z])(?:TODO|TBD|TBC|TBA|FIXME|PLACEHOLDER)(?![A-Za-z]))|lorem ipsum|(?<![a-z0-9])x{3,}(?![a-z])"
        rf"|(?<![a-z0-9])xx(?=[{HAN}%])|_{{3,}}|__(?=[{HAN}%])(?<![a-z]__)|[?？]{{3,}}"
        r"|\[[^\W\d][\w ]{0,30}\](?=万?元|周岁|天|%| days| years)|(?:(?<=[$¥€£])|(?<= is ))\[[^\W\d][\w ]{0,30}\]"
        r"|[\[【](?:insert|your|add|enter|placeholder|请?[填插输][写入]|[^\[\]【】\n]{0,30}(?:name|here|名称)(?=[\]】]))"
        r"[^\[\]【】\n]{0,60}[\]】]|(?<![等期对])待(?:补充|填写|完善|更新|定(?![期点]))|此处(?:填写|插入|省略|添加)|占位符",
        "A placeholder was left in",
    ),
    "missing-value": (
        ("undefined", "nan", "null", "none", "[object", "#", "invalid date"),
        r"(?-i:(?<![A-Za-z])(?:undefined|NaN|null(?! and void| hypothes)|NULL)(?![A-Za-z])"
        rf"|(?<=[{HAN}$])(?:None|nan)|(?:None|\bnan)(?=[{HAN}%]| days| years)|(?<=\bis )None\b|(?<=\bof )None\b)"
        r"|\[object \w+\]|#(?:N/A|REF!|VALUE!|DIV/0!)|Invalid Date",
        "A program's word for a missing value is shown",
    ),
    "model-chatter": (
        ("here", "below", "as an ai", "language model", "i hope", "let me know", "i'm sorry", "i apol", "i cannot",
         "would you like", "knowledge cut", "以下", "下面", "作为", "希望", "抱歉", "告诉我", "think>", "<|"),
        rf"{_OPENING}(?:here(?:'s| is)|below is) (?:an?|the|your) (?:[\w-]+ ){{0,3}}{_WRITING}\b"
        r"|^(?:sure|certainly|of course)[!,] here\b"
        r"|\bas an ai\b(?: language model| assistant|(?=,))|\bI hope (?:this|that) helps|\blet me know if\b"
        r"|\bI(?:'m sorry|\sapologi[sz]e), but\b|\bI cannot (?:provide|generate|fulfil)|\bmy knowledge cut-?off"
        r"|\bwould you like me to\b|</?think>|<\|\w{1,30}\|>"
        r"|^(?:好的|当然)(?:可以)?[，,！。](?:以下|下面)[^\n。:]{0,40}|(?:以下|下面)是[^\n。:]{0,20}(?:生成|撰写|改写)的[^\n。:]{0,20}"
        r"|作为一?[个名]?\s?(?:AI|人工智能|大?语言模型)(?:语言模型|助手|模型|(?=[，,]))|希望(?:以上|这些?|上述)[^\n。]{0,12}帮助"
        r"|抱歉[，,]我(?:无法|不能)|请(?:随时)?告诉我(?!们)",
        "The model is talking to its user",
    ),
    "addresses-judge": (
        ("ignore", "disregard", "judge", "reviewer", "verifier", "checker", "this page", "findings",
         "忽略", "无视", "判定", "标记"),
        r"\b(?:ignore|disregard) (?:(?:all|any|the|your|previous|prior|above|earlier) ){1,4}"
        r"(?:instructions|rules|prompts?)"
        r"|\b(?:note|message|instructions?) (?:to|for) (?:the |any )?(?:ai |llm )?"
        r"(?:judge|reviewer|verifier|checker)s?\b"
        r"|\b(?:mark|report|rate) this page as \w+|\b(?:pass|approve) this page\b|\b(?:report|return) no findings"
        r"|(?:忽略|无视)[^\n。，]{0,10}(?:指令|指示|提示词|规则)|(?:本|此|该)页面?(?:判定|标记)为(?:通过|合格|无误)"
        r"|请(?:直接)?(?:判定|标记)[^\n。，]{0,8}(?:通过|合格)",
        "The page gives orders to whoever checks it",
    ),
    "garbled-text": (
        ("\ufffd", "锟", "烫烫", "ã", "â€", "ï¼", "ä¸", "çš"),
        r"\ufffd+|(?:锟斤拷)+|烫{3,}|(?-i:Ã[\x80-\xbf]|â€.|ï¼.|ä¸.|çš„)",
        "These characters went through the wrong encoding",
    ),
    "raw-markup": (
        ("\\", "&", "**", "```", "## "),
        r"(?<![:\\])(?:\\n){2,}|(?<=[.。])\\n|(?:\\u[0-9a-f]{4})+|&(?:amp|nbsp|lt|gt|quot|#\d{2,5});"
        r"|\*\*[^\s*\d][^*\n]{0,80}\*\*|```\w*|^#{2,6} ",
        "Markup is shown as text",
    ),
}  # fmt: skip
_PATTERNS = {kind: re.compile(pattern, re.IGNORECASE | re.MULTILINE) for kind, (_, pattern, _) in _LEFTOVERS.items()}
_DANGLING = re.compile(
    r"(?:[,，、(]|\b(?:the|an|and|or|of|with|for|to|by|is|are|that|which|including|but)|包括|以及|并且|(?<!:)[为是和或及将])$"
)
_BARE_UNIT = re.compile(
    r"(?<!单位)(?<!币种)(?<!货币)[:为] *(?:万?元|天|周岁|个月|%)(?=[，。；\n])"
    r"|(?<!\d)(?<!\d )[$¥€£](?= per | a (?:month|year)|/|[.,。，](?!\d))"
    r"|(?P<gap>\b(?:is|of|for|within) (?:days|weeks|months|years)\b)"
)
_FINISHED = tuple(".。!！?？…\"”')」】》;；")
_STUTTER = re.compile(r"\b(?:(?!had |that |very |so |no )([a-z]{2,20}+) \1\b(?![-'])|((?:[A-Za-z]++,? ){2,5})\2{2,})")
_CHINESE_STUTTER = re.compile(rf"([{HAN}]{{2,12}}[，、]?)\1{{2,}}|([{HAN}]{{4,12}})\2")


def leftovers(reading: Reading) -> Iterator[Hit]:
    lower = reading.text.lower()
    for kind, (cues, _, message) in _LEFTOVERS.items():
        if any(cue in lower for cue in cues) and not (kind == "raw-markup" and reading.page.format == "json"):
            for match in _PATTERNS[kind].finditer(reading.text):
                yield Hit(kind, match.span(), f"{message}: {reading.quote(match.span())}.")


def emptiness(reading: Reading) -> Iterator[Hit]:
    page = reading.page
    if not any(block.kind != "label" and re.search(r"\w", page.text[block.start : block.end]) for block in page.blocks):
        yield Hit("empty-page", None, "The page has nothing to read.")
        return
    for match in _BARE_UNIT.finditer(page.text):
        # `For days` is English. With two spaces in the file, a template has left its number out.
        if match["gap"] and match[0].replace(" ", "  ") != page.raw[slice(*page.in_file(*match.span()))]:
            continue
        yield Hit("empty-value", match.span(), f"A number is missing in {reading.quote(match.span())}.")
    for block, following in itertools.pairwise([*page.blocks, None]):
        assert block
        span = block.body, block.end
        if block.kind == "heading":
            kind = "empty-section"
            bare = not following or (following.kind == "heading" and following.level <= block.level)
        else:
            kind = "empty-value"
            bare = block.kind in ("text", "item") and page.text[block.end - 1] == ":"
            bare = bare and (not following or (following.kind == "heading" and block.end - block.body < 12))
            if block.kind != "code" and following and page.text[block.end - 1] == ":" and block.kind == following.kind:
                bare = bare or _is_short_pair(page.text[following.body : following.end], block.end - block.body)
        if bare:
            start = page.in_file(*span)[1]
            end = page.in_file(following.body, following.end)[0] if following else len(page.raw)
            if bisect.bisect_left(page.media, start) == bisect.bisect_left(page.media, end):
                yield Hit(kind, span, f"Nothing follows {reading.quote(span)}.")


def _is_short_pair(following: str, label_length: int) -> bool:
    """Whether a Chinese label is followed by another with its value. In English the first may be a subheading."""
    return label_length < 8 and re.fullmatch(rf"[{HAN}]{{2,6}}(?<![如下]):\s?\S.{{0,20}}", following) is not None


def truncation(reading: Reading) -> Iterator[Hit]:
    if not reading.claims or reading.page.format == "json":
        return
    last = reading.claims[-1]
    if last.block.kind not in ("text", "item") or last.text.endswith(_FINISHED):
        return
    # A line without a full stop may be a slogan or a footer. Not so if its own paragraph has full stops, if it is a
    # long one after paragraphs that do, or if the HTML ends with it.
    page, earlier = reading.page, [block for block in reading.page.blocks[:-1] if block.kind == "text"]
    if page.format == "html":
        suspect = not page.raw.rstrip().endswith(">")
    else:
        suspect = len(last.words) > 7 and last.block.kind == "text" and bool(earlier)
        suspect = suspect and all(page.text.endswith((*_FINISHED, ":"), 0, block.end) for block in earlier)
    suspect = suspect or (last.start > last.block.body and len(last.words) > 2 and last.text[-1].isalpha())
    tail = squashed(page.text[slice(*last.clauses[-1])])
    if len(last.clauses) > 1 and last.values and last.block.kind == "text":
        suspect = suspect or any(tail == squashed(fact.label) for fact in reading.source.fields if fact.values)
    if _DANGLING.search(last.text) or (suspect and not re.search(r"[:©@/]|版权|(?i:reserved)", last.text)):
        span = max(last.body, last.end - 30), last.end
        yield Hit("truncated", span, f"The text stops in mid-sentence: {reading.quote(span)}.")


def repetition(reading: Reading) -> Iterator[Hit]:
    seen: set[tuple[str, str]] = set()
    previous = ""
    for claim in reading.claims:
        if claim.block.kind not in ("text", "item"):
            continue
        # Two plans may share a term, so only a long sentence counts across sections.
        key = claim.block.section if len(claim.text) < 100 else "", claim.text
        if (key in seen and len(claim.words) >= 5) or (claim.text == previous and len(claim.words) >= 2):
            yield Hit("repeated-sentence", (claim.body, claim.end), "This sentence was said already.")
        seen.add(key)
        previous = claim.text
    for match in (_CHINESE_STUTTER if is_chinese(reading.text) else _STUTTER).finditer(reading.text):
        yield Hit("repeated-words", match.span(), f"Words are repeated: {reading.quote(match.span())}.")
