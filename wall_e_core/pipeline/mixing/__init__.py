"""Several sources as one."""

from wall_e_core.pipeline.mixing.mixture import Mixture, Origin, mix

__all__ = ["Mixture", "Origin", "mix"]
