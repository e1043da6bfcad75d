"""What knows nothing of graphs: checks of settings, devices, atomic files, ragged arrays and SIMD helpers."""
