"""Plots and the HTML page that sum up the output of the command line."""

from .page import write_report

__all__ = ["write_report"]
