"""Finding the faults that waste a training run."""

from typing import TYPE_CHECKING

from wall_e_core.checks.report import Finding, Report
from wall_e_core.checks.saved import save_result, saved_result

if TYPE_CHECKING:
    from wall_e_core.checks.runner import SoFar
    from wall_e_core.pipeline import Run

__all__ = ["Finding", "Report", "run_checks", "save_result", "saved_result"]


def run_checks(run: "Run", so_far: "SoFar | None" = None) -> Report:
    """See `recipes.run_checks`. An export needs only saved results, so the rules are imported here."""
    from wall_e_core.checks import recipes

    return recipes.run_checks(run, so_far)
