import re
from pathlib import Path

STAGES = ["being packed", "on its way", "delivered"]
KILOS = {"kg": 1}


def answer(question):
    if order := re.search(r"ORD-(\d+)", question):
        return f"Order {order[1]} is {STAGES[int(order[1]) % 3]}."
    if parcel := re.search(r"(\d+) ?(kg|g|lb)\b", question):
        kilos = int(parcel[1]) * KILOS[parcel[2]]
        return f"Shipping costs {4 + 2 * kilos:.2f} euros."
    if re.search(r"\b(open|close|hours)\b", question):
        return "We are open from 9 to 17, Monday to Friday."
    if re.search(r"broken|damaged|late|wrong|missing", question):
        return Path("complaint.md").read_text().strip()
    return "Please ask about an order, shipping or our hours."
