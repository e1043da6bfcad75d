"""One step of the solver, in PyTorch and fused for the CPU and for CUDA."""
