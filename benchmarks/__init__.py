"""Wall-E's speed and memory, measured on generated data. Run `python -m benchmarks --help`."""
