"""The parts of the stand-in Hub that are services of their own on the real one: card validation and Xet storage."""

import hashlib
import json
import re
import struct

import yaml

# A few of the Hub's values, kept apart from the product's lists so that a test can disagree with them.
LANGUAGES = {"ar", "code", "de", "en", "eng", "es", "fr", "ja", "multilingual", "pt", "yue", "zh"}
LICENSES = {"apache-2.0", "cc-by-2.0", "cc-by-4.0", "cc0-1.0", "mit", "odbl", "other", "unknown"}
CHUNK_BYTES = 64 << 10


def card_errors(text):
    matter = yaml.safe_load(text.split("---\n")[1]) if text.startswith("---\n") else {}
    errors = [
        f'"language" with value "{code}" is not valid. It must be an ISO 639-1, 639-2 or 639-3 code'
        for code in matter.get("language", ())
        if code not in LANGUAGES
    ]
    licenses = matter.get("license", [])
    if not LICENSES.issuperset([licenses] if isinstance(licenses, str) else licenses):
        errors.append('"license" must be one of the listed identifiers')
    if licenses == "other" and not re.fullmatch(r"[a-z0-9-.]+", matter.get("license_name", "")):
        errors.append('"license_name" is required, in lower case')
    return errors


def xet_hash(data):
    return hashlib.sha256(data).hexdigest()


def xorb(data):
    """A block of Xet storage: uncompressed chunks, each after its version, packed size, scheme and size."""
    pieces = [data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES)]
    return b"".join(struct.pack("<II", len(piece) << 8, len(piece) << 8) + piece for piece in pieces)


def reconstruction(data, url):
    """How to put a file together from its one block."""
    name, chunks = xet_hash(data), {"start": 0, "end": -(-len(data) // CHUNK_BYTES)}
    where = {"range": chunks, "url": url, "url_range": {"start": 0, "end": len(xorb(data)) - 1}}
    terms = [{"hash": name, "unpacked_length": len(data), "range": chunks}]
    return json.dumps({"offset_into_first_range": 0, "terms": terms, "fetch_info": {name: [where]}}).encode()
