"""The only door to git: the user's repository, our own store of snapshots, and the copies made from it."""

from trueloop.git.checkout import Checkout, Origin
from trueloop.git.copy import Copy, remove
from trueloop.git.delivery import Delivery
from trueloop.git.landing import Landing, Work
from trueloop.git.secrets import ProjectSecrets
from trueloop.git.store import Conflict, Edit, Store

__all__ = [
    "Checkout",
    "Conflict",
    "Copy",
    "Delivery",
    "Edit",
    "Landing",
    "Origin",
    "ProjectSecrets",
    "Store",
    "Work",
    "remove",
]
