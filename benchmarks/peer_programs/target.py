"""The cases and the target, as the Python peers get them."""

import contextlib
import csv
from pathlib import Path


def rows():
    with Path("cases.csv").open(newline="") as file:
        yield from csv.DictReader(file)


@contextlib.asynccontextmanager
async def opened(url):
    """The function is async, which spares a peer its thread pool."""

    async def upper(text):
        return text.upper()

    async def ask(text):
        async with session.post(url, json={"q": text}) as response:
            return (await response.json())["answer"]

    if not url:
        yield upper
        return
    import aiohttp

    async with aiohttp.ClientSession() as session:
        yield ask
