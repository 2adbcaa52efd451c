"""`serve`, `keys`, `push`, `pull`, `versions` and `mcp`."""

import contextlib
import ipaddress
import os
import secrets
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import click

from trueloop.cli import output
from trueloop.cli.confining import agent_options
from trueloop.core import specs
from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.core.extras import needs
from trueloop.core.text import counted, listed, plain
from trueloop.ledger import Home, KeyStore
from trueloop.team.api.settings import ServerSettings
from trueloop.team.pushed import Sent
from trueloop.team.specs import NewKey, Role
from trueloop.team.usecases import keys as keyring
from trueloop.team.usecases.caller import Caller
from trueloop.team.usecases.versions import VersionsReport
from trueloop.team.versions_markdown import markdown

if TYPE_CHECKING:
    from trueloop.team.usecases.remote import Remote

_server_option = click.option(
    "--server", metavar="URL", envvar="TRUELOOP_SERVER", show_envvar=True, help="Its address."
)


@dataclass(frozen=True)
class Serving:
    """Printed once the server listens."""

    url: str
    link: str | None
    """It signs the owner in, so treat it as a key. Null unless the server listens on loopback with no --url."""


@dataclass(frozen=True)
class KeyList:
    items: list[keyring.ListedKey]
    """Newest first."""


@dataclass(frozen=True)
class SentList:
    items: list[Sent]


@dataclass(frozen=True)
class SuitePulled:
    file: str
    cases: int
    version: int
    """Of the task's cases."""


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65_535), default=8765, show_default=True, help="0 takes a free one.")
@click.option("--url", help="The address at which people reach it, when that is a proxy's.")
@click.option(
    "--rate",
    type=click.IntRange(min=1),
    default=ServerSettings.rate,
    show_default=True,
    help="Requests a minute for each key.",
)
@click.option("--profile", type=click.Path(exists=True, file_okay=False, path_type=Path), help="For content checks.")
@click.option("--no-link", is_flag=True, help="Print no link that signs the owner in.")
@output.prints(Serving)
def serve(host: str, port: int, url: str | None, rate: int, profile: Path | None, no_link: bool, as_json: bool) -> None:
    """Start the server: pages for people, and REST and MCP for agents.

    On loopback, and with no --url, it prints a link that signs you in to every workspace and to your local work.
    """
    if url and not url.startswith(("http://", "https://")):
        raise InputError("--url must begin with http:// or https://")
    home = Home()
    home.ledger.find("")  # A ledger that cannot be used should stop us here.
    with _listen(host, port) as listener:
        with needs("server", "`trueloop serve`"):
            import uvicorn

            from trueloop.content import check
            from trueloop.team.api import application
        bound, port = listener.getsockname()[:2]
        personal = ipaddress.ip_address(bound).is_loopback and not url and not no_link
        token = secrets.token_urlsafe(24) if personal else None
        app = application.create(ServerSettings(home, url, rate, token, check.verifier_for(profile)))
        address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        link = token and f"{address}/login?token={token}"
        if as_json:
            output.print_record(Serving(address, link))
        else:
            click.echo(f"trueloop is at {address}")
            click.echo(f"  for you:     {link or f'{address}/login, with a key from `trueloop keys create`'}")
            click.echo(f"  for agents:  {address}/skill-setup.md, with a key from `trueloop keys create WORKSPACE`")
        # No access log: it would hold the link.
        config = uvicorn.Config(app, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=10)
        with contextlib.suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise BrokenEnvironment(f"cannot listen on {host}, port {port}: {cause}") from None
    # asyncio sets this only on sockets that it made. Without it, each answer on a kept connection waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@click.group()
def keys() -> None:
    """Create, list and revoke the server's keys. A workspace begins with its first key."""


@keys.command("create")
@click.argument("workspace")
@click.option("--role", type=click.Choice([role.value for role in Role]), default="agent", show_default=True)
@click.option("--name", default="", help="Who holds it. The audit log shows this.")
@click.option("--days", type=float, help="After which it expires. By default it does not.")
@output.prints(keyring.IssuedKey)
def create_key(workspace: str, role: str, name: str, days: float | None, as_json: bool) -> None:
    """Make a key. A viewer reads; an agent also adds tasks, cases and reports; a reviewer also approves."""
    wanted = specs.validate(NewKey, {"role": role, "name": name, "days": days}, "the key")
    made = keyring.create_key(Caller.owner(Home(), keyring.workspace_name(workspace)), wanted).body
    if as_json:
        output.print_record(made)
    else:
        click.echo(made.key)
        output.say(f"This is {made.id}, with the role {role} in {made.workspace}. It is not shown again.")


@keys.command("list")
@click.argument("workspace", required=False)
@output.prints(KeyList)
def list_keys(workspace: str | None, as_json: bool) -> None:
    """List the keys of one workspace, or of all."""
    found = KeyStore(Home().ledger.database).keys(workspace and keyring.workspace_name(workspace))
    items = [keyring.listed_key(key) for key in found]
    if as_json:
        output.print_record(KeyList(items))
        return
    from trueloop.runtime.render.terminal import table

    rows = table("id", "workspace", "role", "name", "status", "expires")
    for item in items:
        rows.add_row(item.id, item.workspace, item.role, item.name, item.status, item.expires_at or "never")
    output.show(rows if items else "No keys yet. `trueloop keys create WORKSPACE` makes one.")


@keys.command("revoke")
@click.argument("name", metavar="ID")
@output.prints(keyring.ListedKey)
def revoke_key(name: str, as_json: bool) -> None:
    """Revoke a key, given its id or the key itself."""
    home = Home()
    access = KeyStore(home.ledger.database)
    key = access.key(plain(name)) or access.key_for(name)
    if not key:
        raise InputError("there is no such key; `trueloop keys list` shows their ids")
    revoked = keyring.revoke_key(Caller.owner(home, key.workspace), key.id)
    if as_json:
        output.print_record(revoked)
    else:
        click.echo(f"{key.id} is revoked")


@click.command()
@click.argument("names", metavar="[ID]...", nargs=-1)
@_server_option
@click.option("--task", metavar="ID", help="Show these on that task's page. It takes a reviewer's key.")
@click.option("--all", "everything", is_flag=True, help="Of every project on this machine.")
@output.prints(SentList)
def push(names: tuple[str, ...], server: str | None, task: str | None, everything: bool, as_json: bool) -> None:
    """Send loops, checks and runs to the workspace of the key in TRUELOOP_KEY. With no ID, this repository's.

    What a reviewer's key sends is shown as measured, and what an agent's sends as reported.
    What the workspace's reviewers have waived or sent back takes effect here.
    With TRUELOOP_PUSH=1, other commands send their work as it happens.
    """
    from trueloop.team.usecases.deciding import fetch_decisions
    from trueloop.team.usecases.sending import Sender, chosen

    if task and not names:
        raise InputError("--task needs the ids of the runs that belong to it")
    home, remote = Home(), _remote(server)
    sender, items = Sender(home, remote, task), []
    for entry in chosen(home, names, None if everything else Path.cwd()):
        for decided in fetch_decisions(home, remote, entry):
            output.say(decided)
        sent = sender.send(home.ledger.entry(entry.id))
        items.append(sent)
        said = f"sent, as {sent.origin}" if sent.sent else "is there already"
        output.say(f"{entry.id} {said}: {remote.address}/go/{entry.id}")
        if sent.marks_left_out:
            output.warn(f"{counted(sent.marks_left_out, 'mark')} on it stayed here: only a reviewer marks")
    if as_json:
        output.print_record(SentList(items))
    elif not items:
        output.say("This project has no loops or runs; --all sends those of every project.")


@contextlib.contextmanager
def pushing_meanwhile() -> Iterator[None]:
    """Around a command, when TRUELOOP_PUSH is set."""
    from trueloop.team.usecases.sending import following

    remote = _remote(os.environ.get("TRUELOOP_SERVER"))
    for name in ("TRUELOOP_KEY", "TRUELOOP_PUSH"):  # Agents and targets inherit our variables.
        del os.environ[name]
    with following(Home(), remote, output.warn):
        yield


@click.command()
@click.argument("task", metavar="TASK")
@click.argument("path", metavar="[SUITE]", type=output.OUTPUT_FILE, default="suite.yaml")
@_server_option
@click.option("--agent", metavar="AGENT", help="Takes the cases' steps. With none, outputs are read from outputs.csv.")
@click.option("--system", metavar="ADDRESS", help="Or replays them on this site, or MCP server's address or command.")
@click.option("--judge", metavar="AGENT", help="Scores the cases that bring no scoring. By default --agent.")
@click.option("--added", is_flag=True, help="Also take the cases that an agent added after the freeze.")
@click.option("--force", is_flag=True, help="Overwrite SUITE.")
@output.prints(SuitePulled)
def pull(
    task: str,
    path: Path,
    server: str | None,
    agent: str | None,
    system: str | None,
    judge: str | None,
    added: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Write a task's cases as a suite, using the key in TRUELOOP_KEY."""
    from trueloop.team.usecases import pulling

    if path.exists() and not force:
        raise InputError(f"{path} exists; name another file, or give --force")
    pulled = pulling.pull(_remote(server), plain(task), agent, judge, system=system, added=added)
    output.save(path, pulled.text)
    if pulled.left_out:
        output.say(f"Left out {counted(pulled.left_out, 'case')} that an agent added after the freeze; see --added.")
    if pulled.undecidable:
        cases = listed(pulled.undecidable)
        output.warn(f"without --judge, these are errors unless the output has their `expected` word for word: {cases}")
    if as_json:
        output.print_record(SuitePulled(str(path), pulled.cases, pulled.version))
    else:
        first = "" if agent or system else f"Set its target, or put the outputs in {pulling.OUTPUTS}. Then "
        click.echo(f"Wrote {counted(pulled.cases, 'case')} to {path}. {first}`trueloop eval {path}` runs it.")


@click.command()
@click.argument("task", metavar="TASK")
@_server_option
@output.prints(VersionsReport)
def versions(task: str, server: str | None, as_json: bool) -> None:
    """Print a task's versions as one report in Markdown: their scores, what changed, and what is left.

    It uses the key in TRUELOOP_KEY.
    """
    report = _remote(server).call("GET", f"/api/tasks/{quote(plain(task), safe='')}/versions", answer=VersionsReport)
    if as_json:
        output.print_record(report)
    else:
        click.echo(markdown(report), nl=False)


@click.command()
@agent_options
@output.always_json
def mcp() -> None:
    """Offer check, eval, diagnose and content checks as MCP tools on stdio, for the project in this folder."""
    with needs("mcp", "`trueloop mcp`"):
        from trueloop.team.api import local_tools
    local_tools.serve()


def _remote(server: str | None) -> "Remote":
    from trueloop.team.usecases.remote import Remote

    return Remote(server, os.environ.get("TRUELOOP_KEY"))
