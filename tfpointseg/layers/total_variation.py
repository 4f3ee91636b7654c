"""Total-variation denoising on a graph. The signs of its result are a minimum cut (Chambolle, 2005)."""

import tensorflow as tf


def denoised(
    values: tf.Tensor, masses: tf.Tensor, edges: tf.Tensor, weights: tf.Tensor, steps: int
) -> tf.Tensor:
    """Nears the `u` that minimises `sum(masses * (u - values)**2) / 2 + sum(weights * |u[a] - u[b]|)`.

    Args:
        values: `[nodes]`, like the positive `masses`.
        edges: `[2, edges]`: the nodes `a` and `b`.
        steps: Of accelerated descent on the dual, which is a flow along each edge of at most its weight.
    """
    (a, b), count = tf.unstack(edges, 2), tf.size(values)

    def after(flows: tf.Tensor) -> tf.Tensor:
        gains = tf.math.unsorted_segment_sum(flows, b, count) - tf.math.unsorted_segment_sum(flows, a, count)
        return values + gains / masses

    # Gershgorin's bound, so that no step overshoots.
    degrees = tf.math.unsorted_segment_sum(tf.ones_like(edges, tf.float32), edges, count)
    rates = 1 / tf.reduce_sum(tf.gather(degrees / masses, edges), axis=0)

    def step(number: tf.Tensor, flows: tf.Tensor, ahead: tf.Tensor) -> tuple[tf.Tensor, ...]:
        u = after(ahead)
        new = tf.maximum(tf.minimum(ahead + rates * (tf.gather(u, a) - tf.gather(u, b)), weights), -weights)
        return number + 1, new, new + number / (number + 3) * (new - flows)

    start = (0.0, tf.zeros_like(weights), tf.zeros_like(weights))
    return after(tf.while_loop(lambda number, *_: number < steps, step, start, parallel_iterations=1)[1])
