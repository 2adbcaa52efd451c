"""Writes pages.csv: made-up blurbs for guest houses, each with its record and the faults that were planted in it."""

import csv
import json
import random
from pathlib import Path

NAMES = ["Alder", "Birch", "Cedar", "Elm", "Hazel", "Larch", "Maple", "Rowan", "Willow", "Yew"]
KINDS = ["House", "Lodge", "Court", "Inn", "Cottage", "Barn", "Mill", "Farm", "Hall", "Grange", "Croft", "Yard"]
AMENITIES = ["parking", "breakfast", "sauna"]


def row(name: str, draw: random.Random) -> dict[str, str]:
    record = {"name": name, "rooms": draw.randint(4, 30), "price": draw.randint(6, 19) * 10}
    has, lacks = draw.sample(AMENITIES, 2)
    price = f"{record['price']}{draw.choice(['', '.00'])}"
    sentences = [f"{name} has {record['rooms']} rooms.", f"A night costs ${price}.", f"Guests enjoy the {has}."]
    sentences += [f"There is no {lacks}."] if draw.random() < 0.4 else []
    faults = {f"{record['rooms'] + 41} rooms": "A new wing adds {}.", f"free {lacks}": "We also offer {}."}
    fault = draw.choice([*faults, "", "", ""])
    sentences += [faults[fault].format(fault)] if fault else []
    return {"source": json.dumps({**record, "amenities": [has]}), "page": " ".join(sentences), "findings": fault}


if __name__ == "__main__":
    chance = random.Random(1)
    with Path(__file__).with_name("pages.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, ["source", "page", "findings"])
        table.writeheader()
        table.writerows(row(f"{name} {kind}", chance) for name in NAMES for kind in KINDS)
