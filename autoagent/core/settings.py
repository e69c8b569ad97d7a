"""What the user chose for a run. Stored in its journal, so it never holds a secret."""

from typing import Annotated, Any, Literal

from pydantic import Field

from autoagent.core.records import Record
from autoagent.core.services import Service

DEFAULT_STEP_CAP = 50

_Count = Annotated[int, Field(gt=0)]
_Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Settings(Record, Service):
    goals: tuple[str, ...] = ()
    name: str | None = None
    role: str | None = None
    constraints: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    workspace: str = "workspace"
    """Absolute, once a run has started."""
    files: tuple[str, ...] = ()

    model: str | None = None
    fast_model: str | None = None
    base_url: str | None = None
    profile: Literal["standard", "small"] | None = None
    format: Literal["json", "react"] = "json"
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    reasoning_effort: str | None = None
    max_reply_tokens: _Count | None = None
    context_tokens: _Count | None = None

    continuous: bool = False
    max_steps: _Count | None = None
    max_cost: _Amount | None = None
    max_tokens: _Count | None = None
    max_minutes: _Amount | None = None
    check: str | None = None

    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    allow_hosts: tuple[str, ...] = ()
    allow_read: tuple[str, ...] = ()
    allow_network: bool = False
    no_sandbox: bool = False

    team: dict[str, Any] | None = None
    """The team file's content, so that a resume does not depend on the file."""
    mcp: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()
