"""Results depend neither on the number of threads nor, beyond rounding, on the instruction set."""

import pickle

import numpy as np
import pytest

from tests.native.processes import python
from tfpointseg.ops import library
from tfpointseg.ops.self_check import agree

# More points than one task takes, in every stage.
RUN_EVERY_OP = """
import pickle, sys
from tfpointseg.ops import library
from tfpointseg.ops.self_check import example_calls, run_raw

built = library.load()
results = {}
for name, arguments in example_calls(51_000).items():
    results[name] = run_raw(built.raw_ops, name, arguments, "/CPU:0")
with open(sys.argv[1], "wb") as file:
    pickle.dump((built.instruction_set, results), file)
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    def run(threads, instruction_set=""):
        path = tmp_path_factory.mktemp("run") / "results"
        python("-c", RUN_EVERY_OP, path, TF_NUM_INTRAOP_THREADS=str(threads), TFPOINTSEG_SIMD=instruction_set)
        results = pickle.loads(path.read_bytes())
        path.unlink()
        return results

    return run


@pytest.fixture(scope="module")
def on_one_thread(run):
    return run(1)[1]


pytestmark = pytest.mark.skipif(not library.PATH.exists(), reason="the op library is not built")


def differing(results, expected, same):
    return [name for name in expected if not all(map(same, results[name], expected[name]))]


def test_five_threads_give_the_same_bits_as_one(run, on_one_thread):
    assert differing(run(5)[1], on_one_thread, np.array_equal) == []


@pytest.mark.slow
@pytest.mark.parametrize("wanted", ["baseline", "avx2"])
def test_narrower_vectors_give_the_same_results(run, on_one_thread, wanted):
    used, results = run(2, wanted)
    if wanted == "avx2" and library.load().instruction_set == "baseline":
        pytest.skip("this CPU has no AVX2")
    assert used == wanted
    assert differing(results, on_one_thread, agree) == []
