"""The first steps of LPCA's gradient descent from L = I, and the effective resistance."""

from .definition import Flow
from .driver import flow_features, flow_pairs

__all__ = ["Flow", "flow_features", "flow_pairs"]
