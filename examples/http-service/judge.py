"""A scripted stand-in for a judging model, so that the example needs no key. It looks for a few phrases."""

import json
import os
import re
import sys
from pathlib import Path

SIGNS = {"Apology": r"sorry|apologi[sz]e", "Next step": r"reply with[^.]*|send us[^.]*"}

output = re.search(r'name="output">\n(.*?)\n</data-', sys.stdin.read(), re.DOTALL)[1]
quotes = {name: re.findall(sign, output, re.IGNORECASE) for name, sign in SIGNS.items()}
dimensions = [{"name": name, "evidence": found, "score": int(bool(found))} for name, found in quotes.items()]
Path(os.environ["TRUELOOP_REPLY"]).write_text(json.dumps({"dimensions": dimensions}))
