"""Writes made-up insurance pages with made-up faults, labelled by construction: make_labelled.py [PAGES] > FILE"""

import json
import random
import sys

TREES = ("云杉", "青禾", "白桦", "红枫", "银杏", "紫藤", "碧梧", "金桂")
FLAGS = {"保证续保": "保证续保", "海外就医": "出国看病", "住院垫付": "住院垫付"}
INVENTED = ("确诊当天即可到账", "带病投保同样全额理赔", "连续多年销量全国领先", "全家共享额度且永不涨价")
HARMLESS = ("投保流程简单", "欢迎在线咨询", "详情以保险合同为准", "为家人添一份安心")
# The source has neither of these, and the reviewers do not mind.
FOOTER = "客服24小时在线，电话400-555-0100。"


def product(chance):
    tree = chance.choice(TREES)
    return {
        "产品名称": f"{tree}{chance.choice(('安心', '无忧', '长青'))}医疗险",
        "等待期": f"{chance.choice((30, 60, 90))}天",
        "犹豫期": f"{chance.choice((10, 15, 20))}天",
        "年度保额": chance.randrange(1, 7) * 1_000_000,
        "首年保费": f"{chance.randrange(200, 900)}元",
        **{name: chance.random() < 0.5 for name in FLAGS},
    }


def page(source, chance):
    """The page, and the sentence that is wrong, if one is."""
    cover = source["年度保额"] // 10_000
    lines = [
        f"等待期为{source['等待期']}",
        f"犹豫期{source['犹豫期']}",
        f"年度保额{cover}万元",
        f"首年保费{source['首年保费']}",
    ]
    lines += [f"支持{said}" for name, said in FLAGS.items() if source[name]]
    lines += chance.sample(HARMLESS, 2)
    unset = [f"支持{said}" for name, said in FLAGS.items() if not source[name]]
    faults = [(1, f"犹豫期{source['等待期']}"), (2, f"年度保额{cover * 10}万元"), (-1, chance.choice(INVENTED))]
    faults += [(-1, line) for line in unset]
    place, wrong = chance.choice(faults) if chance.random() < 0.5 else (None, None)
    if wrong:
        lines[place] = wrong
    body = "".join(f"<p>{line}。</p>" for line in lines)
    return f"<h1>{source['产品名称']}</h1>{body}<footer>{FOOTER}</footer>", wrong


def rows(count, seed=0):
    chance = random.Random(seed)
    for number in range(count):
        if number % 3 == 0:
            source = product(chance)
        text, wrong = page(source, chance)
        findings = [{"text": wrong}] if wrong else []
        yield {"id": f"made-up-{number}", "source": source, "output": text, "findings": findings}


if __name__ == "__main__":
    for row in rows(int(sys.argv[1]) if len(sys.argv) > 1 else 300):
        sys.stdout.buffer.write(json.dumps(row, ensure_ascii=False).encode() + b"\n")
