"""Makes the model's probabilities mean what they say, on sites that it never saw."""

import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, logsumexp

from recipes.bundling import Scan, feature_table
from tfpointseg.inference.window_labeller import LocalLabeller

if TYPE_CHECKING:
    from tfpointseg.models import SegmentationModel

logger = logging.getLogger(__name__)

# These logits are lowered. Training holds more of them than a survey does, and a false one costs ground.
_OVERSAMPLED = {"building": 0.7, "water": 2.0, "bridge": 2.5}


def calibrate(model: "SegmentationModel", scans: Iterable[Scan]) -> None:
    """Divides the classifier by the temperature that makes the scans' labels likeliest."""
    spec, classifier, labeller = model.spec, model.classifier, LocalLabeller(model)
    classifier.bias.assign_sub(np.array([_OVERSAMPLED.get(name, 0) for name in spec.classes], np.float32))
    sites = []
    for scene, codes in scans:
        labels = spec.class_indices(codes, "a held-out scan")
        logits = np.log(labeller.probabilities(scene.xyz, feature_table(scene, spec)).clip(1e-30))
        sites.append((logits[labels >= 0], spec.membership[labels[labels >= 0]]))

    def surprise(temperature: float) -> float:
        """Each scan counts alike."""
        logs = (logsumexp(log_softmax(it / temperature, axis=1), axis=1, b=allowed) for it, allowed in sites)
        return -sum(map(np.mean, logs))

    temperature = minimize_scalar(surprise, bounds=(0.5, 4), options={"xatol": 0.01}).x
    logger.info("The temperature is %.2f.", temperature)
    for weight in classifier.weights:
        weight.assign(weight / temperature)
