"""One turn of any agent: hand over the brief, run a fresh process, and collect what came of it."""

import contextlib
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from trueloop.agents import local_settings, settings
from trueloop.agents import reply as replies
from trueloop.agents.advice import advice
from trueloop.agents.confinement import opened, to_lend, variables_for
from trueloop.agents.driver import Account, Driver, Job, Launch
from trueloop.agents.needs import OF_EVERY_AGENT
from trueloop.agents.presets import PRESETS, Preset
from trueloop.agents.shell import ShellCommand
from trueloop.agents.turn import Price, Reply, Report, Trouble, Turn
from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.core.results import Usage
from trueloop.core.secrets import longest_first, redact, secrets_in
from trueloop.core.text import clip, plain
from trueloop.runtime.files import write_file
from trueloop.runtime.process import Finished, shell
from trueloop.workcopy.sandbox import RunDir, require_sandbox_or_leave

LAST_WORDS_BYTES = 4_000
TRANSCRIPT_BYTES = 200_000
_MESSAGE_BYTES = 1_000
_WIND_UP_SECONDS = 10
_REPLY_IN_MESSAGE = """

You cannot write the reply file. If you have a reply, end your final message with the JSON object, on lines of its own.
"""
_QUOTED = re.compile(r"""'[^']*'|"([^"]*)\"""")
_SHELL_SYNTAX = re.compile(r"[|&;<>()$`\\\n]|\s[~#]")
_KEY_IN_COMMAND = re.compile(
    r"""(?<![\w-])([A-Z_\d]+(?==)|--[a-z-]*(?:key|token))[= ]["']?(?:[a-z]+=)?([^\s"';&|)]+)"""
)


@dataclass(frozen=True)
class Agent:
    """Something that can take turns in a run dir. `resolve` makes one from what the user typed."""

    _driver: Driver
    _price: Price | None = None
    _secrets: tuple[str, ...] = field(default=(), repr=False)

    @property
    def name(self) -> str:
        return self._driver.name

    @property
    def reports_cost(self) -> bool:
        """Whether its turns can be expected to have a cost. With a price, a shell command must report its tokens."""
        return self._driver.reports_cost or self._price is not None

    @property
    def is_coding_cli(self) -> bool:
        return self._driver.is_coding_cli

    def missing(self, env: Mapping[str, str]) -> str | None:
        """How to install it, if it is a preset whose program is not on PATH."""
        return self._driver.missing(env)

    def work(self, run_dir: RunDir, turn: Turn) -> Report:
        """Take one turn, in a fresh process."""
        if missing := self.missing(turn.env):
            return Report(127, 0.0, False, Usage(), "", "", Reply(), Trouble("cannot_start", missing))
        start = run_dir.checkout / run_dir.root
        needs = OF_EVERY_AGENT + self._driver.needs(turn.env, start)
        env = variables_for(run_dir, turn, needs)
        exchange = run_dir.exchange.resolve()
        job = Job(exchange, run_dir.confined, turn.read_only, turn.usd, env, start, run_dir.mounted_at_checkout)
        brief = (turn.brief + ("" if self._driver.can_write_reply(job) else _REPLY_IN_MESSAGE)).encode(errors="replace")
        _hand_over(job, brief)
        launch = self._driver.launch(job)
        ours = {"TRUELOOP_BRIEF": str(job.brief), "TRUELOOP_ROUND": str(turn.round), "TRUELOOP_REPLY": str(job.reply)}
        env = {**env, **launch.env, **ours}
        with settings.lent(to_lend(run_dir, needs, env), job.exchange.parent) as lent:
            run_dir = opened(run_dir, needs, lent.stand_ins, edit=not turn.read_only)
            job = replace(job, stand_ins={each.place: each.ours for each in lent.stand_ins})
            with _tidying(run_dir.folder, self._driver.litter), local_settings.laid(run_dir, needs.local) as local_keys:
                finished = _run(run_dir, launch, env, turn.timeout, brief)
            finished = self._driver.with_hints(finished, run_dir)
            account = self._driver.read(finished, job)
        hint = ""
        if (finished.code or account.trouble) and not finished.timed_out:
            complaint = account.trouble.message if account.trouble else finished.stdout[-_MESSAGE_BYTES:]
            complaint = f"{complaint}\n{finished.stderr[-LAST_WORDS_BYTES:]}"
            unseen = run_dir.unseen(launch.argv, env, complaint)
            hint = advice(self._driver.command, complaint, turn.env.keys() - env, unseen)
        secrets = longest_first([*run_dir.secrets, *secrets_in(turn.env), *self._secrets, *lent.tokens, *local_keys])
        return self._report(finished, account, job, turn, secrets, hint)

    def _report(
        self, finished: Finished, account: Account, job: Job, turn: Turn, secrets: Sequence[str], hint: str
    ) -> Report:
        """The turn with its secrets masked and its texts cut to size."""

        def clean(text: str) -> str:
            return redact(plain(text), secrets)

        def clean_reply(text: str) -> str:
            return redact(plain(text), unscored)

        unscored = [secret for secret in secrets if secret not in turn.masked_later]
        reply = replies.from_file(job.reply, clean_reply)
        if reply is None and self._driver.replies_in_message:
            reply = replies.from_message(account.last_words, clean_reply)
        reply = reply or Reply()
        hint = hint and f" ({clean(hint)})"
        stderr = finished.stderr.rstrip() + hint
        failed = finished.code and not finished.timed_out
        account = self._driver.completed(account, reply, clean(stderr).strip().rpartition("\n")[2] if failed else "")
        if trouble := _trouble(finished, account):
            trouble = replace(trouble, message=clip(clean(trouble.message).strip(), _MESSAGE_BYTES) + hint)
        return Report(
            exit_code=finished.code,
            seconds=finished.seconds,
            timed_out=finished.timed_out,
            usage=self._priced(account.usage),
            last_words=_end(clean(account.last_words), LAST_WORDS_BYTES),
            transcript=_end(clean(_with_stderr(account.transcript, stderr)), TRANSCRIPT_BYTES),
            reply=reply,
            trouble=trouble,
        )

    def _priced(self, usage: Usage) -> Usage:
        if self._price and not usage.usd and (usage.input_tokens or usage.output_tokens):
            return replace(usage, usd=self._price.of(usage))
        return usage


def resolve(spec: str, *, price: Price | None = None, ours: bool = False) -> Agent:
    """A preset, a preset followed by more arguments for it, or any shell command.

    Every agent comes from here, so here it is refused if it would run unconfined unasked. A script of `ours` is not.
    """
    spec = spec.strip()
    if not spec or "\0" in spec:
        raise InputError(f"the agent must be one of {', '.join(PRESETS)}, or a shell command")
    if not ours:
        require_sandbox_or_leave("an agent")
    secrets = {key for name, value in _KEY_IN_COMMAND.findall(spec) for key in secrets_in({name: value})}
    return Agent(_preset(spec) or ShellCommand(spec), price, tuple(secrets))


def _preset(spec: str) -> Preset | None:
    """The preset that `spec` names, unless it uses the shell or runs the CLI in a way of its own."""
    # Between double quotes the shell still expands variables and commands.
    unquoted = _QUOTED.sub(lambda found: re.sub(r"[^$`]", "", found[1] or "") + "_", spec)
    if _SHELL_SYNTAX.search(unquoted):
        return None
    try:
        name, *arguments = shlex.split(spec)
    except ValueError as error:
        raise InputError(f"the agent's command cannot be read: {str(error).lower()}") from None
    preset = PRESETS[name](arguments) if name in PRESETS else None
    return None if preset is None or preset.given(*preset.headless) else preset


def _hand_over(job: Job, brief: bytes) -> None:
    try:
        # The last agent may have left anything under these names, such as a link to a file that it could not write.
        for path in (job.brief, job.reply, job.scratch):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)
        job.scratch.mkdir(parents=True)
        write_file(job.brief, brief)
    except OSError as error:
        raise BrokenEnvironment(f"cannot write the agent's brief in {job.exchange}: {error.strerror}") from None


def _run(run_dir: RunDir, launch: Launch, env: Mapping[str, str], timeout: float | None, brief: bytes) -> Finished:
    if timeout is None or not launch.interrupt:
        return run_dir.run(launch.argv, env=env, timeout=timeout, stdin=brief)
    # The signal has to come from inside: the sandbox passes none on.
    alarm = shell(f'(sleep {timeout:.3f} && kill -INT $$) >/dev/null 2>&1 & exec "$@"')
    finished = run_dir.run([*alarm, "sh", *launch.argv], env=env, timeout=timeout + _WIND_UP_SECONDS, stdin=brief)
    return replace(finished, timed_out=finished.seconds >= timeout)


@contextlib.contextmanager
def _tidying(folder: Path, patterns: tuple[str, ...]) -> Iterator[None]:
    """Afterwards, remove the folders that match `patterns` and were not there before."""

    def present() -> set[Path]:
        return {path for pattern in patterns for path in folder.glob(pattern)}

    before = present()
    try:
        yield
    finally:
        for path in present() - before:
            shutil.rmtree(path, ignore_errors=True)


def _trouble(finished: Finished, account: Account) -> Trouble | None:
    if finished.timed_out:
        return None
    if finished.could_not_start and not account.trouble:
        return Trouble("cannot_start", finished.stderr.strip() or f"it exited with {finished.code}")
    return account.trouble


def _with_stderr(transcript: str, stderr: str) -> str:
    return f"{transcript}\n[stderr]\n{_end(stderr, TRANSCRIPT_BYTES // 4)}" if stderr.strip() else transcript


def _end(text: str, limit: int) -> str:
    return text.strip().encode(errors="replace")[-limit:].decode(errors="ignore")
