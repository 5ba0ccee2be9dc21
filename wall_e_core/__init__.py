"""See what your model will see: follow training data from file to forward()."""

import os

# Without this, the Hub client reports a download even for local files.
os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")

__version__ = "0.1.0"
