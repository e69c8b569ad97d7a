"""Baseline: smolagents' CodeAgent, with its own prompt and its own restricted interpreter."""

import json
import sys

from smolagents import (  # type: ignore[import-not-found]
    ActionStep,
    AgentGenerationError,
    AgentParsingError,
    CodeAgent,
    LogLevel,
    OpenAIModel,
    tool,
)

from benchmarks.goals.baseline import SAMPLING, Job, Transcript, outcome_of, tools_for


def work(job: Job, transcript: Transcript) -> tuple[str, str]:
    # Both time-outs are off, so that a slow or suspended machine decides no result.
    agent = CodeAgent(
        tools=[tool(function) for function in tools_for(job)],
        model=OpenAIModel(job.model, job.base_url, client_kwargs={"timeout": None}, **SAMPLING),
        executor_kwargs={"timeout_seconds": None},
        verbosity_level=LogLevel.OFF,
    )
    try:
        for step in agent.run(job.goal, stream=True):
            if not isinstance(step, ActionStep) or step.token_usage is None:
                continue
            problem = str(step.error) if isinstance(step.error, AgentParsingError) else None
            tokens = (step.token_usage.input_tokens, step.token_usage.output_tokens)
            result = str(step.error or step.observations)
            transcript.step(step.model_output or "", problem, result, tokens)
            if step.is_final_answer:
                return "completed", str(step.action_output)
            if limit := transcript.limit_reached():
                return limit
    except AgentGenerationError as error:
        return outcome_of(error)
    return "failed", "The agent ended with no answer."


if __name__ == "__main__":
    transcript = Transcript()
    transcript.end(*work(Job(**json.loads(sys.argv[1])), transcript))
