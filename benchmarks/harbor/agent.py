"""Installs this checkout in a task's container, runs it there, and hands back its trajectory."""

import json
import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext

ROOT = Path(__file__).parents[2]
_PLACE = "/installed-agent"
_PROGRAM = f"{_PLACE}/env/bin/autoagent"
_SETTINGS = ("OPENAI_", "ANTHROPIC_", "GEMINI_", "DEEPSEEK_", "OPENROUTER_", "DASHSCOPE_", "AZURE_")
# The container is the sandbox, and a task's tests may need a server that the agent has started.
_FLAGS = ("-c", "--no-sandbox", "--leave-running", "--allow", "install_package", "-l", "200")
# uv brings a Python of its own if the container has none that is new enough.
_INSTALL = f"""
cd {_PLACE} && mkdir -p source && tar -xf source.tar -C source
export PATH="$PATH:{_PLACE}/bin"
command -v uv || python3 -m pip install --target . uv ||
    curl -LsSf https://astral.sh/uv/install.sh | UV_UNMANAGED_INSTALL={_PLACE}/bin sh
UV_PYTHON_INSTALL_DIR={_PLACE}/python uv venv --python '>=3.11' env
uv pip install --python env --constraint source/constraints.txt ./source
"""


class Autoagent(BaseInstalledAgent):
    """`--agent-kwarg flags="--verify --max-cost 2"` adds flags of `autoagent run`."""

    capabilities = AgentCapabilities(atif=True)

    def __init__(self, *args: Any, flags: str = "", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._further = shlex.split(flags)

    @staticmethod
    def name() -> str:
        return "autoagent"

    def get_version_command(self) -> str:
        return f"{_PROGRAM} --version | cut -d' ' -f2"

    async def install(self, environment: BaseEnvironment) -> None:
        await self.ensure_system_dependencies(environment, ("curl",))
        with tempfile.NamedTemporaryFile() as archive:
            subprocess.run(["git", "archive", "-o", archive.name, "HEAD"], cwd=ROOT, check=True)
            await environment.upload_file(archive.name, f"{_PLACE}/source.tar")
        await self.exec_as_root(environment, f"set -e{_INSTALL}")

    async def run(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        logs = self.environment_logs_dir
        settings = {k: v for k, v in os.environ.items() if k.startswith(_SETTINGS)}
        settings |= {"AUTOAGENT_HOME": "/tmp/autoagent", **self._extra_env}
        model = ["--model", self.model_name] if self.model_name else []
        run = shlex.join(
            [_PROGRAM, "run", *_FLAGS, *model, *self._further, f"--goal={instruction}"]
        )
        try:
            # Whatever the exit code, it is for the task's tests to say whether the job is done.
            await environment.exec(
                f"{run} -w . </dev/null >{logs}/autoagent.txt 2>&1", env=settings
            )
        finally:
            export = f"{_PROGRAM} export --atif -w . -o {logs}/trajectory.json"
            await environment.exec(export, env=settings)

    def populate_context_post_run(self, context: AgentContext) -> None:
        if (file := self.logs_dir / "trajectory.json").exists():
            totals = json.loads(file.read_bytes())["final_metrics"]
            context.n_input_tokens = totals["total_prompt_tokens"]
            context.n_cache_tokens = totals["total_cached_tokens"]
            context.n_output_tokens = totals["total_completion_tokens"]
            context.cost_usd = totals["total_cost_usd"]
