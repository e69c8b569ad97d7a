"""AutoGPT's `ai_settings.yaml`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from autoagent.api.sources import read_text


def load(path: Path) -> dict[str, Any]:
    import yaml

    data = yaml.safe_load(read_text(path, "the settings file"))
    return {
        "name": data.get("ai_name"),
        "role": data.get("ai_role"),
        "goals": data.get("ai_goals"),
        "max_cost": data.get("api_budget") or None,
    }


def save(path: Path, options: Mapping[str, Any]) -> None:
    import yaml

    data = {
        "ai_name": options["name"] or "",
        "ai_role": options["role"] or "",
        "ai_goals": options["goals"],
        "api_budget": options["max_cost"] or 0.0,
    }
    path.write_text(yaml.safe_dump(data, allow_unicode=True, sort_keys=False), encoding="utf-8")
