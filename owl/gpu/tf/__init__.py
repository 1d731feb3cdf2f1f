"""Trial factoring in OpenCL: the variants of its kernels, and the searcher that launches them."""
