"""ADConvnet-SAGC, Table 3: `python -m benchmarks.papers.neighbor_count RECORDS`."""

from benchmarks.papers.runner import compare

if __name__ == "__main__":
    compare(__doc__, "adconvnet_sagc", {f"k = {k}": {"neighbors": k} for k in (16, 64, 128)})
