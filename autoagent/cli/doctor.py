"""`doctor`."""

from typing import Any

import typer

from autoagent.cli import flags as f

_STYLES = {"ok": "green", "note": "yellow", "failed": "bold red"}
_MARGIN = 18


@f.with_settings(["workspace", "model", "base_url", "api", "format", "memory", "no_settings"])
def doctor(json: f.Json = False, **options: Any) -> None:
    """Check the set-up, and say how to mend what is wrong.

    It asks the model for one short reply, and downloads nothing.

    \b
    Example:
      autoagent doctor --base-url http://localhost:11434/v1 --model qwen3:8b
    """
    from dataclasses import asdict
    from itertools import chain

    from autoagent.app.doctor import Doctor
    from autoagent.cli.doctor_settings import Sources
    from autoagent.cli.output import print_json
    from autoagent.ui.screen import Screen

    sources = Sources(options)
    doctor = Doctor(sources.settings)
    screen, failed = Screen(), []
    for setting in sources.rows(doctor.settings()):
        if json:
            print_json({"type": "setting", **asdict(setting)})
        else:
            screen.line(f"{setting.name} = {setting.value}", (f"  ({setting.source})", "dim"))
    if not json:
        screen.line()
    for finding in chain(sources.findings(), doctor.findings()):
        failed += [finding.name] * (finding.status == "failed")
        if json:
            print_json({"type": "check", **asdict(finding)})
        else:
            status = (f"{finding.status:<8}", _STYLES[finding.status])
            screen.line(status, (f"{finding.name:<10}", "bold"), finding.detail, hang=_MARGIN)
    if json:
        print_json({"type": "doctor", "ok": not failed, "failed": failed})
    else:
        screen.line()
        screen.line((f"To mend: {', '.join(failed)}." if failed else "Ready to run.", "bold"))
    raise typer.Exit(1 if failed else 0)
