"""Map and Iterable datasets for training scripts."""

from wall_e_core.dataset.iterable_dataset import BaseIterableDataset
from wall_e_core.dataset.map_dataset import BaseMapDataset

__all__ = ["BaseIterableDataset", "BaseMapDataset"]
