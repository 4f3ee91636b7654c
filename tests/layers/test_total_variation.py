from itertools import combinations, product

import numpy as np
import pytest
import tensorflow as tf
from scipy.optimize import lsq_linear

from tfpointseg.layers.total_variation import denoised


def graph(seed, nodes=9):
    rng = np.random.default_rng(seed)
    edges = rng.permutation(list(combinations(range(nodes), 2)))[:12].T.astype(np.int32)
    values, masses, weights = rng.normal(0, 3, nodes), rng.uniform(1, 20, nodes), rng.uniform(0, 20, 12)
    return np.float32(values), np.float32(masses), edges, np.float32(weights)


@pytest.mark.parametrize("seed", range(4))
def test_it_matches_scipys_optimum_and_its_signs_are_the_cheapest_cut(seed):
    values, masses, edges, weights = given = graph(seed)
    found = denoised(*map(tf.constant, given), steps=200).numpy()

    incidence = np.eye(len(values))[:, edges[1]] - np.eye(len(values))[:, edges[0]]
    roots = np.sqrt(masses)
    flows = lsq_linear(incidence / roots[:, None], -values * roots, (-weights, weights), "bvls").x
    np.testing.assert_allclose(found, values + incidence @ flows / masses, atol=0.01)

    cuts = np.array(list(product((0, 1), repeat=len(values))))
    costs = abs(cuts @ incidence) @ weights - cuts @ (masses * values)
    np.testing.assert_array_equal(found > 0, cuts[costs.argmin()])
    assert abs(found - values).max() > 0.5


def test_nodes_without_edges_keep_their_values():
    values, masses, edges, weights = graph(0)
    np.testing.assert_array_equal(denoised(values, masses, edges[:, :0], weights[:0], steps=3), values)
