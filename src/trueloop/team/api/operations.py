"""Every operation, once: REST and MCP are both made from this table and from the use cases' own signatures."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import UnionType
from typing import Any, Union, get_args, get_origin

from trueloop.core import stored
from trueloop.team.usecases import (
    approvals,
    comparing,
    findings,
    issues,
    keys,
    receiving,
    reports,
    tasks,
    versions,
    work,
)
from trueloop.team.usecases.answers import WithStatus
from trueloop.team.usecases.caller import Caller


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    use_case: Callable[..., object]
    tool: bool = True
    """Whether MCP offers it too."""

    @property
    def parameters(self) -> list[inspect.Parameter]:
        """Those after the caller."""
        return list(inspect.signature(self.use_case).parameters.values())[1:]

    @cached_property
    def answers(self) -> list[tuple[int, Any]]:
        """Each status and record that the use case's return type allows."""
        returned = inspect.signature(self.use_case).return_annotation
        choices = get_args(returned) if get_origin(returned) in (Union, UnionType) else (returned,)
        return [
            (_class_of(each).status, get_args(each)[0]) if issubclass(_class_of(each), WithStatus) else (200, each)
            for each in choices
        ]

    def call(self, caller: Caller, arguments: Mapping[str, object]) -> tuple[int, dict[str, Any]]:
        """Run the use case. Returns the status, and the answer as JSON."""
        answer = self.use_case(caller, **arguments)
        status, body = (answer.status, answer.body) if isinstance(answer, WithStatus) else (200, answer)
        # The value alone does not say what a `Listing` holds.
        declared = next(record for _, record in self.answers if _class_of(record) is type(body))
        return status, stored.dump(body, declared)

    @property
    def refuses_a_body(self) -> bool:
        """Whether it takes no body: it changes something, and its address says all that it needs."""
        return self.method == "DELETE" or (self.method == "POST" and all(p.annotation is str for p in self.parameters))


def _class_of(annotation: Any) -> Any:
    return get_origin(annotation) or annotation


_TASK = "/api/tasks/{task_id}"
OPERATIONS = (
    Operation("GET", "/api/me", keys.whoami),
    Operation("POST", "/api/tasks", tasks.create_task),
    Operation("GET", "/api/tasks", tasks.list_tasks),
    Operation("GET", _TASK, tasks.get_task),
    Operation("POST", _TASK + "/cases", tasks.add_cases),
    Operation("GET", _TASK + "/cases", tasks.list_cases),
    Operation("PUT", _TASK + "/cases/{case_id:path}", tasks.update_case),
    Operation("DELETE", _TASK + "/cases/{case_id:path}", tasks.remove_case),
    Operation("POST", _TASK + "/freeze", tasks.freeze_task),
    Operation("POST", _TASK + "/reports", reports.submit_report),
    Operation("GET", _TASK + "/reports", reports.list_reports),
    Operation("GET", _TASK + "/reports/{report_id}", reports.get_report),
    Operation("GET", _TASK + "/compare", comparing.compare_versions),
    Operation("GET", _TASK + "/versions", versions.report_versions),
    Operation("POST", _TASK + "/issues", issues.create_issue),
    Operation("GET", _TASK + "/issues", issues.list_issues),
    Operation("PATCH", _TASK + "/issues/{issue_id}", issues.update_issue),
    Operation("GET", "/api/approvals", approvals.list_approvals),
    Operation("GET", "/api/approvals/{approval_id}", approvals.get_approval),
    Operation("POST", "/api/approvals/{approval_id}", approvals.decide_approval),
    Operation("GET", "/api/work", work.list_work),
    Operation("GET", "/api/work/{work_id}", work.get_work),
    Operation("GET", "/api/work/{work_id}/rounds/{number}", work.get_round),
    Operation("GET", "/api/work/{work_id}/results", work.list_results),
    Operation("GET", "/api/work/{work_id}/cases/{case_id:path}", work.get_case),
    Operation("GET", "/api/compare", comparing.compare_runs),
    Operation("POST", "/api/content/checks", findings.check_content),
    Operation("GET", "/api/content/checks", findings.list_checks),
    Operation("GET", "/api/content/checks/{check_id}", findings.get_check),
    Operation("POST", "/api/content/checks/{check_id}/marks", findings.mark_finding),
    Operation("GET", "/api/audit", keys.list_audit),
    # A key that a tool returned would stay in a model's transcript.
    Operation("POST", "/api/keys", keys.create_key, tool=False),
    Operation("GET", "/api/keys", keys.list_keys),
    Operation("DELETE", "/api/keys/{key_id}", keys.revoke_key),
    Operation("GET", "/api/pushed/{work_id}", receiving.get_pushed, tool=False),
    Operation("PUT", "/api/pushed/{work_id}", receiving.push, tool=False),
)
