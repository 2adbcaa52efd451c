version: 1
required: [等待期, 免赔额]
banned: [百分百理赔, 稳赚不赔]
glossary:
  犹豫期: [冷静期, 反悔期]
fields:
  年度保额: {unit: 元}
rules:
  - name: other-insurer
    pattern: (?<=由)\w{2,8}?(人寿|财险|保险)(?=(股份|有限|公司)*承保)
    message: The source does not name this insurer.
filters:
  - {name: our-insurer, why: The source names it., kind: other-insurer, in_source: true}
