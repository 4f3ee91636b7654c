"""The papers' equations as they are written, in stock TensorFlow: gather first, then work on every edge.

Each function takes its weights from a built layer, and none of its code.
"""

import math

import tensorflow as tf


def normalized(x, norm, training, sample=None, real=None):
    """ReLU(BatchNorm(x)). Statistics are of `sample` (by default `x`), where `real` is true."""
    mean, variance = norm.moving_mean.value, norm.moving_variance.value
    if training:
        sample = x if sample is None else sample
        sample = sample if real is None else tf.boolean_mask(sample, real)
        mean, variance = tf.nn.moments(tf.reshape(sample, [-1, x.shape[-1]]), axes=[0])
    return tf.nn.relu(tf.nn.batch_normalization(x, mean, variance, norm.beta, norm.gamma, norm.epsilon))


def linear(x, kernel):
    return tf.tensordot(x, kernel, axes=1)


def damped(dense):
    """The matrix that a `DampedDense` stands for."""
    return dense.kernel / math.sqrt(dense.kernel.shape[0])


def mlp(x, layer, training, real=None):
    x = normalized(linear(x, layer.kernel), layer.norm, training, real=real)
    for dense in layer.later:
        x = normalized(linear(x, dense.linear.kernel), dense.norm, training, real=real)
    return x


def grouped(features, xyz, centres, neighbors, radius):
    """The features `[m, k, c]` and offsets `[m, k, 3]` of each list."""
    rows = tf.maximum(neighbors, 0)
    return tf.gather(features, rows), (tf.gather(xyz, rows) - tf.gather(xyz, centres)[:, None]) / radius


def orientation_encoding(layer, features, xyz, neighbors, training):
    """PointSIFT, equation 1."""
    cube = tf.concat(grouped(features, xyz, tf.range(tf.shape(xyz)[0]), neighbors, layer.radius), axis=-1)
    m = tf.reshape(cube, [-1, 2, 2, 2, cube.shape[-1]])
    a_y, a_z = (
        tf.reshape(dense.linear.kernel, [2, layer.units, -1]) for dense in (layer.along_y, layer.along_z)
    )
    m1 = normalized(tf.einsum("nxyzc,xcd->nyzd", m, layer.x_kernel.value), layer.x_norm, training)
    m2 = normalized(tf.einsum("nyzc,ycd->nzd", m1, a_y), layer.along_y.norm, training)
    return normalized(tf.einsum("nzc,zcd->nd", m2, a_z), layer.along_z.norm, training)


def point_sift(layer, features, xyz, neighbors, training):
    """PointSIFT, figure 2."""
    outputs = [features]
    for unit in layer.encodings:
        outputs.append(orientation_encoding(unit, outputs[-1], xyz, neighbors, training))
    return normalized(
        linear(tf.concat(outputs[1:], -1), layer.merge.linear.kernel), layer.merge.norm, training
    )


def set_abstraction(layer, features, xyz, centres, neighbors, training):
    edges = tf.concat(grouped(features, xyz, centres, neighbors, layer.radius), axis=-1)
    real = neighbors >= 0
    return tf.reduce_max(tf.where(real[..., None], mlp(edges, layer, training, real), -math.inf), axis=1)


def feature_propagation(layer, features, skip, neighbors, squared_distances, training):
    weights = tf.where(neighbors >= 0, 1 / tf.maximum(squared_distances, 1e-10), 0.0)[..., None]
    weighted = tf.reduce_sum(weights * tf.gather(features, tf.maximum(neighbors, 0)), axis=1)
    return mlp(tf.concat([weighted / tf.reduce_sum(weights, axis=1), skip], axis=-1), layer, training)


def ad_conv(layer, features, xyz, centres, neighbors, training):
    """ADConvnet-SAGC, equations 1 to 3. Returns the features and the attention weights."""
    f_ij, p_ij = grouped(features, xyz, centres, neighbors, layer.radius)
    real = neighbors >= 0
    if layer.hidden_offsets:
        hidden = linear(tf.concat([f_ij, p_ij], axis=-1), layer.key_hidden)
        hidden = normalized(hidden, layer.key_norm, training, real=real)
    else:
        each_point = linear(features, layer.key_hidden)
        hidden = normalized(linear(f_ij, layer.key_hidden), layer.key_norm, training, sample=each_point)
        hidden = tf.concat([hidden, p_ij], axis=-1)
    h_ij = linear(hidden, layer.key_output) + layer.key_bias

    alpha = tf.zeros_like(neighbors, tf.float32)
    if layer.learned_attention:
        first, last = layer.query_hidden, layer.query_output
        h_i = normalized(linear(tf.gather(features, centres), first.linear.kernel), first.norm, training)
        h_i = linear(h_i, damped(last)) + last.bias
        alpha = tf.reduce_sum(h_i[:, None] * h_ij, axis=-1) / math.sqrt(layer.units)
    a = tf.nn.softmax(tf.where(real, alpha, -math.inf))
    return tf.nn.relu(tf.reduce_sum(a[..., None] * h_ij, axis=1)), a


def sagc(layer, features):
    """ADConvnet-SAGC, equations 4 to 6, for one cloud. Returns the features and the attention map."""
    q = linear(features, damped(layer.query)) + layer.query.bias
    k = linear(features, damped(layer.key))
    v = linear(features, damped(layer.value)) + layer.value.bias
    r = tf.reduce_sum(q[:, None] * k[None], axis=-1)
    a = tf.exp(r) / tf.reduce_sum(tf.exp(r), axis=1, keepdims=True)
    return tf.reduce_sum(a[..., None] * v[None], axis=1) + features, a
