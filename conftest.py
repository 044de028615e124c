from importlib.util import find_spec

# The search for doctests imports every module, and Triton exists on Linux only.
if find_spec("triton") is None:
    collect_ignore_glob = ["src/entromix/_kernels/fused.py", "src/entromix/_kernels/triton_*.py"]
