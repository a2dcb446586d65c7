"""Generates recipes, runs them, judges their figures and shrinks the failures."""

import sys
from pathlib import Path

# For the tables and charts of the benchmarks' `runner`.
sys.path.append(str(Path(__file__).resolve().parents[3] / "benches"))
