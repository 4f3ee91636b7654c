import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.ops import oracles
from tests.ops.cases import assert_close, counts, generators, index_table, normal, seeded, sizes
from tfpointseg import ops

pytestmark = pytest.mark.usefixtures("kernels")

# Widths on both sides of the vector lengths that kernels unroll by.
widths = st.sampled_from([1, 3, 8, 15, 16, 33, 64, 100])
OPS = {
    "group": ops.group,
    "weighted_group": ops.group,
    "neighbor_max": ops.neighbor_max,
    "neighbor_attention": ops.neighbor_attention,
    "channel_moments": ops.channel_moments,
    "scale_shift": ops.scale_shift,
}
CASES = [*OPS, "scale_shift+relu"]


def example(case, rng, n, m, k, c):
    """Returns an op, its oracle, and arguments for both."""
    values, indices = normal(rng, n, c), index_table(rng, m, k, n)
    name, _, relu = case.partition("+")
    arguments = {
        "group": (values, indices),
        "weighted_group": (values, indices, normal(rng, m, k)),
        "neighbor_max": (values, indices),
        "neighbor_attention": (normal(rng, m, c), values, indices),
        "channel_moments": (values,),
        "scale_shift": (values, normal(rng, c), normal(rng, c), bool(relu)),
    }
    return OPS[name], getattr(oracles, name), arguments[name]


def is_float(argument):
    return np.asarray(argument).dtype.kind == "f"


def gradients(op, arguments, upstream):
    tensors = [tf.constant(argument) if is_float(argument) else argument for argument in arguments]
    watched = [tensor for tensor in tensors if tf.is_tensor(tensor)]
    with tf.GradientTape() as tape:
        tape.watch(watched)
        results = tf.nest.flatten(op(*tensors))
    return [tf.convert_to_tensor(each) for each in tape.gradient(results, watched, upstream)]


@pytest.mark.parametrize("case", CASES)
@seeded
@given(generators, sizes, sizes, counts, widths)
def test_results_equal_the_definition(case, rng, n, m, k, c):
    op, oracle, arguments = example(case, rng, n, m, k, c)
    assert_close(op(*arguments), oracle(*arguments))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    ("n", "m", "k", "c"), [(9, 7, 4, 3), (40, 30, 9, 37), (3000, 2500, 8, 40), (0, 3, 2, 4)]
)
def test_gradients_equal_finite_differences_of_the_definition(case, n, m, k, c):
    rng = np.random.default_rng(0)
    op, oracle, arguments = example(case, rng, n, m, k, c)
    upstream = [normal(rng, *result.shape) for result in tf.nest.flatten(oracle(*arguments))]
    positions = [position for position, argument in enumerate(arguments) if is_float(argument)]

    def loss(position, step):
        moved = [argument.astype(float) if is_float(argument) else argument for argument in arguments]
        moved[position] += step
        return sum(np.sum(a * b) for a, b in zip(tf.nest.flatten(oracle(*moved)), upstream, strict=True))

    found = gradients(op, arguments, [tf.constant(each) for each in upstream])
    for position, gradient in zip(positions, found, strict=True):
        assert gradient.shape == arguments[position].shape
        for direction in rng.normal(size=(2, *gradient.shape)):
            slope = (loss(position, 1e-8 * direction) - loss(position, -1e-8 * direction)) / 2e-8
            assert np.sum(gradient.numpy() * direction) == pytest.approx(
                slope, abs=2e-4 * float(np.linalg.norm(gradient))
            )


@pytest.mark.parametrize("case", CASES)
def test_gradients_are_the_same_in_a_graph_of_unknown_sizes(case):
    op, _, arguments = example(case, np.random.default_rng(1), 20, 12, 5, 6)
    arrays = [argument for argument in arguments if isinstance(argument, np.ndarray)]

    def slopes(*tensors):
        watched = [tensor for tensor in tensors if tensor.dtype.is_floating]
        with tf.GradientTape() as tape:
            tape.watch(watched)
            results = tf.nest.flatten(op(*tensors, *arguments[len(arrays) :]))
            loss = sum(tf.reduce_sum(tf.sin(result)) for result in results)
        return [tf.convert_to_tensor(each) for each in tape.gradient(loss, watched)]

    signature = [tf.TensorSpec([None] * array.ndim, array.dtype) for array in arrays]
    traced = tf.function(slopes, input_signature=signature, autograph=False)
    assert_close(traced(*arrays), [each.numpy() for each in slopes(*map(tf.constant, arrays))])


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16])
def test_half_precision_values_give_half_precision_results_and_gradients(case, dtype):
    op, oracle, arguments = example(case, np.random.default_rng(2), 300, 50, 16, 8)
    halves = [tf.cast(argument, dtype) if is_float(argument) else argument for argument in arguments]
    watched = [half for half in halves if tf.is_tensor(half)]
    with tf.GradientTape() as tape:
        tape.watch(watched)
        results = op(*halves)
    rounded = [half.numpy().astype(np.float32) if tf.is_tensor(half) else half for half in halves]
    # One rounding of the result: arithmetic in half precision would be further off.
    assert_close(results, oracle(*rounded), tolerance=2**-11 if dtype == tf.float16 else 2**-8)
    assert {each.dtype for each in tf.nest.flatten([results, tape.gradient(results, watched)])} == {dtype}


def test_the_gradient_of_a_tied_maximum_goes_to_the_first_in_the_list():
    values = np.array([[1, 5], [1, 5], [0, 5]], np.float32)
    indices = np.array([[2, 1, 0], [-1, 0, 0], [-1, -1, -1]], np.int32)
    upstream = [tf.constant([[1.0, 2.0], [10.0, 20.0], [100.0, 200.0]])]
    (gradient,) = gradients(ops.neighbor_max, (values, indices), upstream)
    assert gradient.numpy().tolist() == [[10, 20], [1, 0], [0, 2]]


def test_padding_brings_in_neither_its_weight_nor_any_row():
    values = np.array([[np.nan], [-3.0], [np.nan]], np.float32)
    indices = [[-1, 1]]
    assert ops.group(values, indices).numpy().tolist() == [[[0], [-3]]]
    assert ops.group(values, indices, [[np.inf, 2.0]]).numpy().tolist() == [[-6]]
    assert ops.neighbor_max(values, indices).numpy().tolist() == [[-3]]
    assert ops.neighbor_attention([[1.0]], values, indices).numpy().tolist() == [[-3]]


@pytest.mark.parametrize("channels", [1, 40])
def test_a_maximum_hides_no_nan(channels):
    values = np.repeat([[1], [np.nan], [2]], channels, axis=1).astype(np.float32)
    assert np.isnan(ops.neighbor_max(values, [[0, 1, 2], [1, 0, 2], [0, 2, 1], [-1, 1, -1]])).all()


def test_attention_survives_scores_that_would_overflow_an_exponential():
    attended = ops.neighbor_attention([[500.0], [-500.0]], [[30.0], [20.0]], [[0, 1, -1], [0, 1, -1]])
    assert_close(attended, np.array([[30.0], [20.0]]))


@seeded
@given(generators, sizes, sizes, counts)
def test_neighbor_moments_equal_the_definition(rng, n, m, k):
    arguments = (normal(rng, n, 3) + 200, normal(rng, m, 3) + 200, index_table(rng, m, k, n))
    assert_close(ops.neighbor_moments(*arguments), oracles.neighbor_moments(*arguments))


def test_neighbor_moments_of_many_tight_clusters_far_from_their_queries_keep_their_digits():
    rng = np.random.default_rng(0)
    arguments = (normal(rng, 500, 3) / 100, normal(rng, 6000, 3) + 8, index_table(rng, 6000, 16, 500))
    covariances = ops.neighbor_moments(*arguments).numpy()[:, 3:9]
    np.testing.assert_allclose(covariances, oracles.neighbor_moments(*arguments)[:, 3:9], atol=1e-7)


def test_channel_moments_keep_their_digits_when_the_mean_dwarfs_the_spread():
    values = normal(np.random.default_rng(0), 200_000, 5) * np.float32(0.1) + np.float32(3000)
    mean, variance = ops.channel_moments(values)
    np.testing.assert_allclose(mean, values.mean(axis=0, dtype=float), rtol=2e-7)
    np.testing.assert_allclose(variance, values.var(axis=0, dtype=float), rtol=1e-3)
