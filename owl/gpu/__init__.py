"""The interfaces of `owl.arithmetic` in OpenCL: engines, spectrum banks and searchers."""

import os

# pyopencl's own caches end in a traceback after a kill has left their lock behind, or where nothing can be written.
os.environ["PYOPENCL_NO_CACHE"] = "1"
