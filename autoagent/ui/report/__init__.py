"""A run as one HTML page that needs no script and loads nothing."""

from autoagent.ui.report.page import render_report

__all__ = ["render_report"]
