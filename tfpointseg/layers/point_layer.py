from typing import Any

import keras


class PointLayer(keras.layers.Layer):
    """Base of the layers that take coordinates or run the custom ops.

    Mixed precision leaves their inputs alone, so coordinates are never rounded, and XLA, which cannot
    compile the ops, stays off.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.supports_jit = False
