"""Finding out what a collator and a model do, by running them.

This also runs inside other people's training environments. So it is written for Python 3.10, needs only the standard
library, and imports torch only when it is handed something of torch's.
"""
