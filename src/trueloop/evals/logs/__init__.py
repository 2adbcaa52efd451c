"""Reading what a system logged in production: chat logs, OTLP JSON and Langfuse exports, with scores or without."""

from trueloop.evals.logs.logged import LOGGED, LoggedTrace, ScoreChoice
from trueloop.evals.logs.reading import holds_traces, read_traces

__all__ = ["LOGGED", "LoggedTrace", "ScoreChoice", "holds_traces", "read_traces"]
