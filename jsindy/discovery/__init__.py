"""Equations from data, with nothing to tune."""

from jsindy.discovery.front import Plan, discover, plan
from jsindy.whitening.report import Report

__all__ = ["Plan", "Report", "discover", "plan"]
