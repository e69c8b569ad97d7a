"""What the user chose for a run. Stored in its journal, so it never holds a secret.

A field's flag, variables, library option and rule for `resume` all come from its `setting(...)`.
This is a dataclass, which pydantic validates later, so that `--help` need not build a model.
"""

import shlex
from dataclasses import asdict, dataclass, field, fields
from typing import Annotated, Any, Literal, NamedTuple

from autoagent.core.services import Service

DEFAULT_STEP_CAP = 50
MAX_BEST_OF = 8
OVERNIGHT = {"continuous": True, "verify": True, "max_steps": 1000}
OVERNIGHT |= {"max_minutes": 600, "max_cost": 10, "wait_minutes": 600}
OVERNIGHT_FLAGS = "-c --verify -l 1000 --max-minutes 600 --max-cost 10 --wait-minutes 600"


class Setting(NamedTuple):
    usage: str
    """Its flags and the name of its value, as in "-w --workspace DIR"."""
    help: str
    variables: tuple[str, ...] = ()
    """Where its value comes from if none is given, the preferred spelling first."""
    stores_variable: bool = True
    """A value from a variable stays with the run. Otherwise each resume reads it again."""
    on_resume: Literal["replace", "add", "fixed"] = "replace"
    in_batch: bool = True
    is_path: bool = False

    @property
    def flags(self) -> list[str]:
        return [word for word in self.usage.replace("/", " ").split() if word.startswith("-")]


def setting(usage: str, help: str, default: object = None, **rules: Any) -> Any:
    return field(default=default, metadata={"setting": Setting(usage, help, **rules)})


class _Bounds:
    def __init__(self, **limits: float) -> None:
        """Limits on a number, in a form that pydantic reads without being imported here."""
        self.__get_pydantic_core_schema__ = lambda kind, schema_of: schema_of(kind) | limits


_Count = Annotated[int, _Bounds(gt=0)] | None
_Amount = Annotated[float, _Bounds(gt=0)] | None
_List = tuple[str, ...]
# A run's prompt and snapshots depend on these, and each job of a batch has its own.
_PER_RUN: dict[str, Any] = {"on_resume": "fixed", "in_batch": False}


@dataclass(frozen=True, kw_only=True, repr=False)
class Settings(Service):
    """In the order of `run --help`."""

    __pydantic_config__ = {"allow_inf_nan": False}  # noqa: RUF012

    goals: _List = setting(
        "--goal TEXT", 'A goal; repeat for more. "-" reads standard input.', (), **_PER_RUN
    )
    name: str | None = setting("--name TEXT", "The agent's name.", **_PER_RUN)
    role: str | None = setting("--role TEXT", "What the agent is.", **_PER_RUN)
    constraints: _List = setting("--constraint TEXT", "A rule to keep.", (), **_PER_RUN)
    resources: _List = setting("--resource TEXT", "Something to know or use.", (), **_PER_RUN)
    workspace: str = setting(
        "-w --workspace DIR",
        "The agent's folder. Default: ./workspace.",
        "workspace",
        is_path=True,
        **_PER_RUN,
    )
    files: _List = setting(
        "-f --file PATH", "Copy a file or folder into the workspace.", (), is_path=True, **_PER_RUN
    )
    copy: bool = setting(
        "--copy", "Work on a private copy, and merge it in at the end.", False, in_batch=False
    )
    hold: bool = setting(
        "--hold/--no-hold", "Work on a private copy, and wait for `apply`.", False, in_batch=False
    )
    branch: str | None = setting(
        "--branch NAME",
        "Work on a copy of HEAD, and end as commits on this new branch.",
        **_PER_RUN,
    )

    job: str | None = setting("--job NAME", "Run a saved job, by its script if it can.", **_PER_RUN)
    set: _List = setting("--set KEY=VALUE", "The value of {KEY} in the goals.", (), **_PER_RUN)
    no_replay: bool = setting("--no-replay", "With --job: go straight to the model.", False)
    save: str | None = setting("--save NAME", "Save the run as a job if it completes.", **_PER_RUN)

    continuous: bool = setting(
        "-c --continuous/--ask", "Run unasked, or ask before each command.", False, in_batch=False
    )
    max_steps: _Count = setting(
        "--max-steps -l --continuous-limit N",
        f"Cap the steps. Default with -c: {DEFAULT_STEP_CAP}.",
    )
    max_cost: _Amount = setting("--max-cost USD", "Cap the run's cost.")
    price: str | None = setting(
        "--price IN,OUT[,CACHED]",
        "The model's price, in USD a million tokens.",
        variables=("AUTOAGENT_PRICE",),
    )
    max_tokens: _Count = setting("--max-tokens N", "Cap the run's tokens.")
    max_minutes: _Amount = setting("--max-minutes N", "Cap the run's time.")
    wait_minutes: Annotated[float, _Bounds(ge=0)] | None = setting(
        "--wait-minutes N", "How long to wait out a server that had been answering. Default: 30."
    )
    overnight: bool = setting("--overnight", f"Stands for {OVERNIGHT_FLAGS}.", False)
    notify: _List = setting(
        "--notify URL",
        "An Apprise address, told when the run ends or needs you.",
        (),
        variables=("AUTOAGENT_NOTIFY",),
        stores_variable=False,
        in_batch=False,
    )
    check: str | None = setting(
        "--check COMMAND", "The work is done only when this shell command passes.", in_batch=False
    )

    check_minutes: _Amount = setting("--check-minutes N", "The check's time. Default: 10.")
    protect: _List = setting(
        "--protect PATH", "What the agent may not change in the workspace.", (), on_resume="add"
    )
    verify: bool = setting(
        "--verify/--no-verify", "A reviewer tries the work before the run may end.", False
    )
    verify_model: str | None = setting(
        "--verify-model NAME", "The reviewer's model. Sets --verify."
    )
    attempts: _Count = setting(
        "--attempts N", "Start again from the same files, until one passes or two agree."
    )
    best_of: Annotated[int, _Bounds(gt=0, le=MAX_BEST_OF)] | None = setting(
        "--best-of N", "Make N attempts at once, each on a copy, and keep the best."
    )
    output_schema: dict[str, Any] | None = setting(
        "--output-schema FILE",
        "The answer is JSON of this schema.",
        is_path=True,
        on_resume="fixed",
    )

    model: str | None = setting(
        "--model NAME",
        'A model, such as claude-sonnet-5-5, "local", or a .gguf file.',
        variables=("AUTOAGENT_MODEL", "SMART_LLM", "SMART_LLM_MODEL"),
        stores_variable=False,
    )
    fast_model: str | None = setting(
        "--fast-model NAME",
        "A cheaper model for sub-agents.",
        variables=("FAST_LLM", "FAST_LLM_MODEL"),
    )
    base_url: str | None = setting(
        "--base-url URL",
        "An OpenAI-compatible server.",
        variables=("OPENAI_BASE_URL", "OPENAI_API_BASE", "OPENAI_API_BASE_URL"),
        stores_variable=False,  # It may hold a password.
    )
    api: Literal["chat", "responses", "messages"] | None = setting(
        "--api", "The protocol. Default: by the server."
    )
    vision: bool | None = setting("--vision/--no-vision", "Whether the model can see pictures.")
    profile: Literal["standard", "small"] | None = setting(
        "--profile", "How much guidance. Default: by the model's size."
    )
    format: Literal["json", "react", "tools", "code"] | None = setting(
        "--format",
        "The reply format to ask for.",
        variables=("AUTOAGENT_FORMAT",),
        on_resume="fixed",
    )
    temperature: Annotated[float, _Bounds(ge=0, le=2)] | None = setting(
        "--temperature T", "From 0 to 2."
    )
    reasoning_effort: str | None = setting("--reasoning-effort LEVEL", "Such as low or high.")
    max_reply_tokens: _Count = setting("--max-reply-tokens N", "The longest reply.")
    context_tokens: _Count = setting("--context-tokens N", "The window, reply included.")
    handover: bool | None = setting(
        "--handover/--no-handover",
        "The model sums up its work when the window shrinks. Default: if its price is known.",
    )

    allow: _List = setting("--allow X", "An effect or command to run unasked.", ())
    deny: _List = setting("--deny X", "An effect or command never to run.", (), on_resume="add")
    allow_hosts: _List = setting(
        "--allow-host HOST[:PORT]", "A private address that it may browse.", ()
    )
    allow_read: _List = setting(
        "--allow-read PATH", "A folder that code may read.", (), is_path=True
    )
    allow_write: _List = setting(
        "--allow-write PATH",
        "A folder outside the workspace that code may write, or git hooks inside it.",
        (),
        is_path=True,
    )
    allow_loss: _List = setting(
        "--allow-loss PATH", "What may be changed or deleted, though too large for undo.", ()
    )
    allow_domains: _List = setting(
        "--allow-domain HOST[:PORT]",
        'A host open to code and to made-up addresses, or "registries".',
        (),
    )
    env: _List = setting("--env NAME[=VALUE]", "A variable to give to code.", ())
    leave_running: bool = setting(
        "--leave-running", "With --no-sandbox: background processes outlive the run.", False
    )
    skills: _List = setting("--skills DIR", "A folder of Agent Skills.", (), is_path=True)
    allow_network: bool = setting("--allow-network", "Give code the network.", False)
    no_sandbox: bool = setting("--no-sandbox", "Run code unconfined.", False)

    team: dict[str, Any] | None = setting("--team FILE", "A team file.", is_path=True, **_PER_RUN)
    """The file's content, so that a resume does not depend on the file."""
    mcp: _List = setting("--mcp FILE", "An mcpServers file.", (), is_path=True)
    plugins: _List = setting("--plugin FILE", "A Python file of extra commands.", (), is_path=True)

    @property
    def users_words(self) -> list[str]:
        """All that the user wrote for the model."""
        members = ((self.team or {}).get("team") or {}).get("members") or ()
        roles = [self.role, *(member.get("role") for member in members)]
        return [*self.goals, *self.constraints, *self.resources, *filter(None, roles)]

    @property
    def wants_copy(self) -> bool:
        return self.copy or self.hold or bool(self.branch)

    @property
    def wants_attempts(self) -> bool:
        return max(self.attempts or 1, self.best_of or 1) > 1

    def model_dump(self, **_: object) -> dict[str, Any]:
        """As a dict, like every other value in an event."""
        return asdict(self)


SETTINGS: dict[str, Setting] = {each.name: each.metadata["setting"] for each in fields(Settings)}


@dataclass(frozen=True)
class Option:
    """A setting that a message tells the user to change, with the value to give it, if known."""

    name: str
    value: str | int | float | None = None

    def __str__(self) -> str:
        """As on the command line."""
        value = f"{self.value:.10g}" if isinstance(self.value, float | int) else self.value
        return " ".join([SETTINGS[self.name].flags[0], *([shlex.quote(value)] if value else [])])

    def for_library(self) -> str:
        return f"{self.name}={'' if self.value is None else repr(self.value)}"
