import numpy as np
import pytest
import tensorflow as tf

from tfpointseg.layers.blocks import BLOCK_ROWS, in_blocks


@pytest.mark.parametrize("rows", [0, 1, BLOCK_ROWS, 2 * BLOCK_ROWS + 1])
def test_blocks_give_what_the_whole_gives(rows):
    values, factors = np.split(np.random.default_rng(0).random((rows, 3), np.float32), [2], axis=1)
    traced = tf.function(lambda *tensors: in_blocks(tf.multiply, tensors))
    np.testing.assert_array_equal(traced(values, factors), values * factors, strict=True)
