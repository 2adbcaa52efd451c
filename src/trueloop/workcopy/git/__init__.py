"""All use of git: the user's repository, our own store of snapshots, and the copies made from it."""

from trueloop.workcopy.git.checkout import Checkout, Origin
from trueloop.workcopy.git.copy import Copy, remove
from trueloop.workcopy.git.delivery import Delivery
from trueloop.workcopy.git.history import History
from trueloop.workcopy.git.landing import Landing, Work
from trueloop.workcopy.git.secrets import ProjectSecrets
from trueloop.workcopy.git.store import Conflict, Edit, Store

__all__ = [
    "Checkout",
    "Conflict",
    "Copy",
    "Delivery",
    "Edit",
    "History",
    "Landing",
    "Origin",
    "ProjectSecrets",
    "Store",
    "Work",
    "remove",
]
