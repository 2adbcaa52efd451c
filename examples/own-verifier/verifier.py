"""A small verifier that finds every fault, and raises too many false alarms."""

import re

AMENITIES = "parking|breakfast|sauna"


def check(case: dict) -> list[dict]:
    page, record = case["page"], case["source"]
    found = []
    for number in re.finditer(r"\d+(?:\.\d+)?", page):
        if number[0] not in (str(record["rooms"]), str(record["price"])):
            found.append({"rule": "number", "start": number.start(), "end": number.end()})
    for amenity in re.finditer(AMENITIES, page):
        if amenity[0] not in record["amenities"]:
            found.append({"rule": "amenity", "start": amenity.start(), "end": amenity.end()})
    return found
