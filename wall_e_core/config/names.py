"""Telling what kind of thing a name stands for."""

import ipaddress
import re

# A name, with or without a namespace before it: imdb, stanfordnlp/imdb.
HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
# The start of an `hf://` name or a web address, which may have been copied without its scheme.
LINK = re.compile(r"(hf|https?)://|(www\.)?(huggingface|hf)\.co/")


def is_loopback(host: str | None) -> bool:
    """Whether only this machine can reach the address.

    >>> is_loopback("::1"), is_loopback("0.0.0.0")
    (True, False)
    """
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False
