"""A labeller without a network, for tests of all that surrounds one."""

import numpy as np

from tests import scenes


class ByHeight:
    """Calls the lowest 1.9 m of a window ground, and the rest building. So one low point spoils a window."""

    window = scenes.TINY_WINDOW

    def __init__(self, fingerprint="first", **spec):
        self.spec = scenes.SPEC.model_copy(update=spec)
        self.fingerprint = fingerprint
        self.seen = []

    def start(self):
        pass

    def __call__(self, xyz, features, context):
        self.seen.append(xyz)
        classes = np.where(xyz[:, 2] < xyz[:, 2].min() + 1.9, 0, len(self.spec.classes) - 1)
        return classes, np.ones(len(xyz), np.float32)


class Told(ByHeight):
    """Gives each point the row of probabilities that its intensity names; by default, one for each class."""

    def __init__(self, rows=None, **spec):
        super().__init__(**spec)
        self.rows = np.asarray(np.eye(len(self.spec.classes)) if rows is None else rows, np.float32)

    def probabilities(self, xyz, features, context):
        self.seen.append(xyz)
        return self.rows[features[:, 0].astype(int)]

    def __call__(self, xyz, features, context):
        probabilities = self.probabilities(xyz, features, context)
        return probabilities.argmax(axis=1), probabilities.max(axis=1)
