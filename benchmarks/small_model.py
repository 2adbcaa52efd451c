"""A small real model on default settings: do cases time out, and are its judgements and proposals well formed?

    python benchmarks/small_model.py URL MODEL [--rounds N]

The model answers 40 questions and judges its own answers by the shipped rubric for factuality. An answer's label is
whether it holds the right city, as a program finds. Then it proposes changes to a word list. This shows that trueloop
copes with a slow and weak model, and nothing of what a capable one would do. It exits 1 if a bar is missed.
"""

import argparse
import json
import sys

from scratch import TRUELOOP, scratch

PAIRS = (
    "France Paris; Japan Tokyo; Italy Rome; Spain Madrid; Egypt Cairo; Peru Lima; Kenya Nairobi; Canada Ottawa; "
    "Norway Oslo; Greece Athens; Cuba Havana; Iran Tehran; Poland Warsaw; Austria Vienna; Chile Santiago; "
    "Ghana Accra; Australia Canberra; Turkey Ankara; Nigeria Abuja; Morocco Rabat; Bhutan Thimphu; Belize Belmopan; "
    "Malawi Lilongwe; Eritrea Asmara; Suriname Paramaribo; Palau Ngerulmud; Tuvalu Funafuti; Burundi Gitega; "
    "Tanzania Dodoma; Myanmar Naypyidaw; Micronesia Palikir; Comoros Moroni; Lesotho Maseru; Gabon Libreville; "
    "Dominica Roseau; Samoa Apia; Kiribati Tarawa; Guyana Georgetown; Tajikistan Dushanbe; Liechtenstein Vaduz"
)
CAPITALS = dict(pair.split() for pair in PAIRS.split(";"))
BOT = """def answer(country):
    known = dict(line.split()[:2] for line in open("capitals.txt") if len(line.split()) > 1)
    return known.get(country, "unknown")
"""


def trueloop(project, *arguments):
    return json.loads(project.run(*TRUELOOP, *arguments, "--json"))


def answers_and_judgements(model):
    cases = [
        {"id": country, "input": f"What is the capital of {country}?", "expected": city}
        for country, city in CAPITALS.items()
    ]
    rubric = {"model": model, "dimensions": "factuality"}
    with scratch() as project:
        project.commit({"suite.yaml": {"cases": cases, "target": {"model": model}, "score": [{"rubric": rubric}]}})
        run = trueloop(project, "show", trueloop(project, "eval")["id"])
        answered = [case for case in run["cases"] if case["output"] is not None]
        late = sum("no answer within" in case["evidence"][0]["message"] for case in run["cases"])
        formed = sum(case["status"] != "error" for case in answered)
        print(f"cases timed out: {late} of {len(cases)}; median {run['latency']['p50']:.1f} s")
        print(f"judgements well formed: {formed} of {len(answered)}")
        for case in run["cases"]:
            if case["status"] == "error":
                print(f"  {case['id']}: {case['evidence'][0]['message']}")
        labels = "".join(f"{case['id']},{case['expected'] in case['output']}\n" for case in answered)
        project.commit({"labels.csv": f"id,label\n{labels}"})
        print(project.run(*TRUELOOP, "calibrate", run["id"]), flush=True)
    return not late and formed >= 0.9 * len(answered)


def proposals(model, rounds):
    cases = [{"id": country, "input": country, "expected": city} for country, city in CAPITALS.items()]
    improve = {"editable": {"memory": ["capitals.txt"]}, "stop": {"rounds": rounds, "stalled": rounds}}
    suite = {"cases": cases, "target": {"python": "bot:answer"}, "improve": improve}
    with scratch() as project:
        project.commit({"suite.yaml": suite, "bot.py": BOT, "capitals.txt": "France Paris\nJapan Tokyo\n"})
        made = trueloop(project, "improve", "suite.yaml", "--model", model["name"], "--model-url", model["url"])
    reasons = [proposal["reason"] or "accepted" for proposal in made["proposals"]]
    formed = sum(reason != "schema" for reason in reasons)
    print(f"proposals well formed: {formed} of {rounds} ({', '.join(reasons)})")
    return formed >= 0.9 * rounds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url")
    parser.add_argument("model")
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()
    model = {"name": options.model, "url": options.url}
    sys.exit(not all([answers_and_judgements(model), proposals(model, options.rounds)]))


if __name__ == "__main__":
    main()
