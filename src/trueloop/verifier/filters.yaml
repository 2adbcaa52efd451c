# The built-in filters, written as those of a profile are.
filters:
  - name: list-number
    why: It numbers an item.
    kind: [unsupported-value, untied-value]
    text: '^(\d{1,2}(\.\d{1,2})?|[一二三四五六七八九十]+)$'
    before: '^\(?'
    after: '[.)、:]| (?-i:[A-Z])|$'
  - name: citation
    why: It cites a source.
    kind: [unsupported-value, untied-value]
    before: '[\[【][\d,，;– -]*'
    after: '[\d,，;– -]*[\]】]'
  - name: cross-reference
    why: It points to a part of a document.
    kind: [unsupported-value, untied-value]
    text: '^[\d.]+$'
    before: '\b(step|passage|section|figure|table|page|chapter|part|option|method|tip|note)s? (\d+(,|,? and| &) )*|[图表]|步骤'
  - name: ordinal
    why: It gives a place in an order.
    kind: [unsupported-value, untied-value]
    before: 第
    text: '^[^天日年周月]*$'
  - name: one-as-article
    why: “One” stands for “a” here.
    kind: [unsupported-value, untied-value]
    text: '^(one|一[个份款种项位名家次张条类件台人]?)$'
  - name: small-count
    why: It counts things that the page lists.
    kind: [unsupported-value, untied-value]
    text: '^(two|three|four|five|[两二三四五][个种项款类位名])$'
  - name: rating-scale
    why: It is the top of a scale.
    kind: [unsupported-value, untied-value, wrong-number, wrong-field]
    text: '^(5|10|100|five|ten)$'
    before: '\d( stars?)? out of |\d ?/ ?|满分'
  - name: days-a-week
    why: It says “every day”, which the timetable's rule checks.
    kind: [unsupported-value, untied-value]
    text: '^(seven|7) days$'
    after: ' (a|per) week'
  - name: decade
    why: It names a decade or a century, not a value.
    kind: [unsupported-value, untied-value]
    after: 's\b|(th|st)[- ]century|世纪'
  - name: copyright
    why: It is part of a legal footer.
    kind: [unsupported-value, untied-value, unsupported-name, wrong-code]
    sentence: '©|\bcopyright\b|all rights reserved|版权所有|ICP备'
  - name: worked-example
    why: It is made up for an example.
    kind: [unsupported-value, untied-value]
    sentence: '^(suppose|imagine|for example, (if|suppose)|假设|假如|举例|举个例子)'
  - name: length-note
    why: It is the length of the text.
    kind: [unsupported-value, untied-value]
    after: '[- ]?(words?\b|字(?![节符]))'
  - name: question-number
    why: It numbers a question.
    kind: wrong-code
    text: '^[QA]\d{1,2}$'
    before: '^'
  - name: code-sample
    why: It is in a code sample.
    kind: [leftover-template, placeholder, missing-value, raw-markup, repeated-words, unsupported-name]
    block: [code]
  - name: quoted-from-source
    why: The source has the same words.
    kind: [placeholder, repeated-words]
    in_source: true
  - name: question
    why: A question asserts nothing.
    kind: [false-affirmed, true-denied, null-stated]
    sentence: '[?？]$'
    message: '^(?!The answer)'
  - name: condition
    why: It is a condition or a wish.
    kind: [false-affirmed, true-denied, null-stated]
    before: '\b(if|whether|wish\w*)\b[^,;]{0,50}|(是否|能否|如果|如需|若)[^，:]{0,10}'
    message: '^(?!The answer)'
    unless: ':'
  - name: said-to-be-unknown
    why: The page says that it is not known.
    kind: [false-affirmed, true-denied, null-stated]
    sentence: >-
      (?x) \b(no|not(\s\w+){1,2}|n't\s\w+|lack\sof)\s(\w+\s)?(information|mention|data|details)\b
      | \b(information|details)\b.*\b(not\s|un)(available|provided)
      | \bnot\s(specif|mention|stated|listed|known|clear|disclosed) | \bun(known|clear|specified)\b
      | 未知 | 未(提及|说明|注明|披露|提供.*信息) | 暂无 | 不详
  - name: framing
    why: It speaks of the page or to its reader, and has no other clause.
    kind: unsupported-claim
    sentence: >-
      (?x) \b(we(\s\w+){0,2}\s(explain|outline|summari[sz]e)|let's|read\son|here(\sis|\sare|'s)\s(what|how|why|an?|the)
      |this\s(page|guide|article|post|summary)|(table|list|details)\sbelow|thank\syou)\b
      | 不妨 | 为您(梳理|整理|介绍|解读) | 本文 | 下表 | 一起来看 | 以下(内容|要点)
    unless: '\d|.{7}[,，;]|\b(and|which|with)\b(?! what)'
  - name: not-in-the-source
    why: It says what the source leaves out.
    kind: [unsupported-claim, contradicted-claim, flipped-negation]
    sentence: >-
      (?x) \b(no|not|none|unable|cannot)\b.*\b(given|provided)\s(passages?|context|documents?|data|information)\b
      | \b(passages?|context|source|data)(\sprovided)?\sdo(es)?\snot\s(\w+\s)?(mention|say|specify|provide|contain)
      | (资料|原文|材料|文中)中?(并未|没有|未)(提及|提到|说明)
  - name: topic-label
    why: A label names a topic, and asserts nothing of it.
    kind: [false-affirmed, true-denied, null-stated]
    block: [label]
  - name: topic-heading
    why: A heading names a topic, and asserts nothing of it.
    kind: [false-affirmed, true-denied, null-stated]
    block: [heading]
    before: '^(关于|about )?'
    after: '(说明|条款|规则| cover| coverage)?$'
  - name: title-case
    why: Headings capitalise ordinary words.
    kind: unsupported-name
    block: [heading, label]
  - name: capitalised-label
    why: Labels capitalise ordinary words.
    kind: unsupported-name
    before: '^[\w ]{0,30}'
    after: '[\w ]{0,20}:'
  - name: calendar-word
    why: It is a day or a month, not a name.
    kind: unsupported-name
    text: >-
      (?x) ^((mon|tues|wednes|thurs|fri|satur|sun)days?
      |january|february|march|april|may|june|july|august|september|october|november|december
      |jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec|mon|tues?|wed|thu|thurs|fri|sat|sun)$
  - name: stock-phrase
    why: It is a common word that is often capitalised.
    kind: unsupported-name
    text: >-
      (?x) ^((terms|conditions|privacy|policy|customer|service|support|internet|plan|passages?|step|option|section
      |table|figure|contact|insured|celsius|fahrenheit|now|more|today|started|quote)\s?)+$
  - name: banned-term-denied
    why: The page denies it.
    kind: banned-term
    before: '\bnot |\bno |[不非]|不是|并非'
  - name: judge-agrees
    why: The judge's own reason says that the page is right.
    by: 'judge:*'
    message: '^(this (\w+ )?is (correct|accurate|consistent with the source)|no (issue|error|problem)s?( found)?|与来源一致|没有问题)[.。]?$'
  - name: judge-unsure
    why: The judge gave it less than three chances in ten.
    by: 'judge:*'
    confidence_below: 0.3
