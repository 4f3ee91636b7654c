from collections.abc import Callable, Sequence

import tensorflow as tf

# So many rows of a narrow layer stay in the processor's cache from one op to the next.
BLOCK_ROWS = 8192


def in_blocks(function: Callable[..., tf.Tensor], tensors: Sequence[tf.Tensor]) -> tf.Tensor:
    """`function(*tensors)`, for a function that takes each row alone and gives float32 `[rows, channels]`."""
    count = tf.maximum(-(-tf.shape(tensors[0])[0] // BLOCK_ROWS), 1)

    def step(number: tf.Tensor, results: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        rows = slice(number * BLOCK_ROWS, (number + 1) * BLOCK_ROWS)
        return number + 1, results.write(number, function(*(tensor[rows] for tensor in tensors)))

    results = tf.TensorArray(tf.float32, count, infer_shape=False)
    _, results = tf.while_loop(lambda number, _: number < count, step, (0, results), parallel_iterations=1)
    return results.concat()
