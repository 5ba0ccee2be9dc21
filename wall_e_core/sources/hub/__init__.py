"""Rows from a dataset on the Hugging Face Hub."""

from wall_e_core.sources.hub.downloads import LARGE_DOWNLOAD
from wall_e_core.sources.hub.loading import load, stream
from wall_e_core.sources.hub.summary import HubInfo, describe

__all__ = ["LARGE_DOWNLOAD", "HubInfo", "describe", "load", "stream"]
