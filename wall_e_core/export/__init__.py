"""Writing a dataset, its card and its recipe to a folder."""

from wall_e_core.export.save import export_run, save_tables

__all__ = ["export_run", "save_tables"]
