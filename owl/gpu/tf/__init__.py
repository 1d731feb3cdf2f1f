"""Trial factoring in OpenCL: the variants of its kernels, their tables, and the searcher that launches them."""
