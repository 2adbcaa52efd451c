"""Short hashes of JSON values."""

import hashlib
import json
from typing import Any

canonical_json = json.JSONEncoder(separators=(",", ":"), sort_keys=True).encode


def digest(value: Any) -> str:
    return hashlib.sha256(canonical_json(value).encode()).hexdigest()[:12]
