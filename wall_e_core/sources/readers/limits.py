"""How much is read, set well above real use so that only a broken or hostile file meets it."""

RECORD_BYTES = 64 << 20
DOCUMENT_BYTES = 1 << 30
NESTING = 200
COLUMNS = 10_000
# Nulls in one block that stand for absent keys, when under one cell in a hundred has a value.
ABSENT_CELLS = 20_000_000
ZIP_MEMBERS = 100_000
SHEET_CELLS = 50_000_000
# Anything may unpack to UNPACKED_BYTES; past that, to UNPACKED_RATIO times its packed size.
UNPACKED_BYTES = 512 << 20
UNPACKED_RATIO = 200
# A file is given up on when this many lines are bad and they are over nine in ten.
BAD_LINES = 20_000
LISTED_BAD_LINES = 1000

# The pieces in which files are read.
BLOCK_BYTES = 8 << 20
SAMPLE_BYTES = 256 << 10
