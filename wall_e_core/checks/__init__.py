"""Finding the faults that waste a training run."""

from wall_e_core.checks.recipes import run_checks
from wall_e_core.checks.report import Finding, Report
from wall_e_core.checks.saved import save_result, saved_result

__all__ = ["Finding", "Report", "run_checks", "save_result", "saved_result"]
