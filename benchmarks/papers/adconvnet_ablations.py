"""ADConvnet-SAGC, Table 5: `python -m benchmarks.papers.adconvnet_ablations RECORDS`."""

from benchmarks.papers.runner import compare

VARIANTS = {
    "(1) set abstraction for ADConv": {"aggregation": "set_abstraction"},
    "(2) no SAGC": {"sagc": False},
    "(3) both": {"aggregation": "set_abstraction", "sagc": False},
    "(4) constant attention": {"aggregation": "mean"},
    "(5) the full model": {},
}

if __name__ == "__main__":
    compare(__doc__, "adconvnet_sagc", VARIANTS)
