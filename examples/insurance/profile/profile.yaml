version: 1
required: [等待期, 免赔额]
banned: [百分百理赔, 稳赚不赔]
glossary:
  犹豫期: [冷静期, 反悔期]
fields:
  年度保额: {unit: 元}
