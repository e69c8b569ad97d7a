"""What a resume refuses, before it records anything."""

from autoagent.app.workers import workers_of
from autoagent.core.environment import TRUST_CURE
from autoagent.core.errors import UsageError
from autoagent.core.events import RunStarted
from autoagent.core.settings import Option
from autoagent.engine.run import Run
from autoagent.models.endpoint import provider_of
from autoagent.models.pool import Models


def refuse_other_model(started: RunStarted, models: Models) -> None:
    """A model that came from the environment may be another one in this folder or shell."""
    meant, now = provider_of(started.model), models.endpoint
    is_moved = now and now.is_openai and started.server not in (None, now.address)
    if now and is_moved and models.is_diverted(now):
        raise UsageError(
            f"Run {started.run} worked on {started.server}, but the server in .env is ignored, so "
            f"its history would go to OpenAI. {TRUST_CURE}"
        )
    if meant and is_moved:
        raise UsageError(
            f"Run {started.run} worked on {started.server}, but here its history would go to "
            f"OpenAI. Set {meant.key}, or name another model with ",
            Option("model"),
        )
    if started.settings.model or started.model in (names := models.own_names()):
        return
    other = f'the embedded model "{names[0]}"' if models.is_embedded() else f'"{names[0]}"'
    raise UsageError(
        f'Run {started.run} worked with "{started.model}", but here it would go on with {other}. '
        "Resume from the folder that holds its .env, or set the same variables. "
        "To change the model, name one with ",
        Option("model"),
    )


def refuse_long_message(run: Run, message: str) -> None:
    state, settings = run.state, run.settings
    names = {f.opened.model for f in state.frames.values() if f.opened.kind == "member"}
    limits = state.limits_under(settings)
    context = min(
        min(model.context_tokens, limits.get(model.name, model.context_tokens))
        for model in map(run.model, names or {None})
    )
    limit = workers_of(run).message_room(context)
    if (size := run.tokens.count(message)) > limit:
        raise UsageError(
            f"The message takes {size:,} tokens, and this run's window has room for {limit:,}. "
            "Save the text in a file in the workspace and name that, or raise ",
            Option("context_tokens"),
        )
