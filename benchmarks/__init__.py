"""Scripts that measure the figures in the docs. Run them as ``python -m benchmarks.NAME``."""

from pathlib import Path

RESULTS = Path(__file__).parent / "results"
