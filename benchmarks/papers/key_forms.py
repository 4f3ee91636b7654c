"""Where the offset enters ADConv's key: `python -m benchmarks.papers.key_forms RECORDS`."""

from benchmarks.papers.runner import compare

VARIANTS = {
    "last layer, on all levels": {"hidden_offset_levels": 0},
    "hidden layer on the first level": {"hidden_offset_levels": 1},
    "hidden layer on all levels": {"hidden_offset_levels": 4},
}

if __name__ == "__main__":
    compare(__doc__, "adconvnet_sagc", VARIANTS)
