"""How much is read, set well above real use so that only a broken or hostile file meets it."""

RECORD_BYTES = 64 << 20
# In JSON, with the keys. Each becomes a Python object, however few bytes it takes in the file.
RECORD_VALUES = 12_000_000
DOCUMENT_BYTES = 1 << 30
NESTING = 200
COLUMNS = 10_000
# A block of JSON records may span this many cells, or more if enough of them have a value.
SPARSE_CELLS = 20_000_000
SPARSE_FILLED_SHARE = 0.01
ZIP_MEMBERS = 100_000
SHEET_CELLS = 50_000_000
# Anything may unpack to UNPACKED_BYTES; past that, to UNPACKED_RATIO times its packed size.
UNPACKED_BYTES = 512 << 20
UNPACKED_RATIO = 200
# A file is given up on when both of these are passed.
BAD_LINES = 20_000
BAD_SHARE = 0.9

# How much is reported.
LISTED_BAD_LINES = 1000
NOTES = 50
SHOWN_OF_BAD_LINE = 500
SHOWN_IN_NOTE = 80

# The pieces in which files are read.
BLOCK_BYTES = 8 << 20
PREVIEW_BLOCK_BYTES = 1 << 20
SAMPLE_BYTES = 256 << 10
