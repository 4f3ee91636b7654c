"""The ops of custom_ops/ on PyTorch tensors. Arguments follow the structs of geometry/ops.h."""

import ctypes
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

Tensor = torch.Tensor
_SCRATCH = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)
_SCALARS = {bool: ctypes.c_bool, int: ctypes.c_int64, float: ctypes.c_float, np.uint32: ctypes.c_uint32}


@dataclass
class Clouds:
    xyz: Tensor
    splits: np.ndarray

    def fields(self) -> tuple[Any, ...]:
        return self.xyz, self.splits, len(self.splits) - 1


def _matrix(tensor: Tensor) -> tuple[Any, ...]:
    return tensor, *tensor.shape


def _to_c(field: Any) -> Any:
    if isinstance(field, Tensor):
        return ctypes.c_void_p(field.data_ptr())
    if isinstance(field, np.ndarray):
        return ctypes.c_void_p(field.ctypes.data)
    return _SCALARS[type(field)](field)


class Ops:
    """Each method runs an op, and its gradient if it has one, and returns all their results."""

    def __init__(self, library: Path, device: str, poison: bool = False) -> None:
        self.library = ctypes.CDLL(str(library))
        self.library.pointseg_run.restype = ctypes.c_char_p
        self.device = device
        self.poison = poison
        self.names_run: set[str] = set()
        self._structs: dict[str, Any] = {}
        self._lent: list[Tensor] = []
        self._scratch = _SCRATCH(self._lend)

    def _new(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        tensor = torch.empty(shape, dtype=dtype, device=self.device)
        # Unlike on the two devices, so that an element which is never written shows as a mismatch.
        return tensor.fill_(77 if self.device == "cpu" else 99) if self.poison else tensor

    def _lend(self, size: int) -> int:
        self._lent.append(self._new(size, dtype=torch.uint8))
        return self._lent[-1].data_ptr()

    def _run(self, name: str, *fields: Any) -> None:
        values = [_to_c(field) for field in fields]
        if name not in self._structs:
            layout = [(f"field{number}", type(value)) for number, value in enumerate(values)]
            self._structs[name] = type(name, (ctypes.Structure,), {"_fields_": layout})
        struct = self._structs[name](*values)
        device: tuple[Any, Any] = (None, None)
        if self.device != "cpu":
            device = (ctypes.c_void_p(torch.cuda.current_stream().cuda_stream), self._scratch)
        size = ctypes.c_size_t(ctypes.sizeof(struct))
        failure = self.library.pointseg_run(name.encode(), ctypes.byref(struct), size, *device)
        self._lent.clear()
        self.names_run.add(name)
        if failure:
            raise RuntimeError(f"{name}: {failure.decode()}")

    def grid_sample(self, points: Clouds, cell_size: float, seed: int) -> list[Tensor]:
        indices, cells = (self._new(len(points.xyz), dtype=torch.int32) for _ in range(2))
        splits = np.empty_like(points.splits)
        self._run("GridSample", *points.fields(), cell_size, np.uint32(seed), indices, splits, cells)
        return [indices[: splits[-1]], torch.from_numpy(splits), cells]

    def nearest_neighbors(self, points: Clouds, queries: Clouds, k: int, radius: float) -> list[Tensor]:
        results = [self._new(len(queries.xyz), k, dtype=torch.int32), self._new(len(queries.xyz), k)]
        self._run("NearestNeighbors", *points.fields(), *queries.fields(), k, radius, *results)
        return results

    def ball_query(self, points: Clouds, queries: Clouds, k: int, radius: float, seed: int) -> list[Tensor]:
        indices = self._new(len(queries.xyz), k, dtype=torch.int32)
        self._run("BallQuery", *points.fields(), *queries.fields(), k, radius, np.uint32(seed), indices)
        return [indices]

    def octant_search(self, points: Clouds, radius: float) -> list[Tensor]:
        indices = self._new(len(points.xyz), 8, dtype=torch.int32)
        self._run("OctantSearch", *points.fields(), radius, indices)
        return [indices]

    def farthest_point_sample(self, points: Clouds, sample_splits: np.ndarray) -> list[Tensor]:
        indices = self._new(int(sample_splits[-1]), dtype=torch.int32)
        self._run("FarthestPointSample", *points.fields(), sample_splits, indices)
        return [indices]

    def group(self, values: Tensor, table: Tensor, gradient: Tensor) -> list[Tensor]:
        output, to_values = self._new(*gradient.shape), self._new(*values.shape)
        self._run("Group", *_matrix(values), *_matrix(table), output)
        self._run("GroupGrad", *_matrix(values), *_matrix(table), gradient, to_values)
        return [output, to_values]

    def weighted_group(
        self, values: Tensor, table: Tensor, weights: Tensor, gradient: Tensor
    ) -> list[Tensor]:
        output, to_values, to_weights = (self._new(*like.shape) for like in (gradient, values, weights))
        self._run("WeightedGroup", *_matrix(values), *_matrix(table), weights, output)
        self._run(
            "WeightedGroupGrad", *_matrix(values), *_matrix(table), weights, gradient, to_values, to_weights
        )
        return [output, to_values, to_weights]

    def neighbor_max(self, values: Tensor, table: Tensor, gradient: Tensor) -> list[Tensor]:
        output, to_values = self._new(*gradient.shape), self._new(*values.shape)
        self._run("NeighborMax", *_matrix(values), *_matrix(table), output)
        self._run("NeighborMaxGrad", *_matrix(values), *_matrix(table), output, gradient, to_values)
        return [output, to_values]

    def neighbor_attention(
        self, queries: Tensor, keys: Tensor, table: Tensor, gradient: Tensor
    ) -> list[Tensor]:
        output, to_queries, to_keys = (self._new(*like.shape) for like in (queries, queries, keys))
        inputs = (*_matrix(keys), *_matrix(table), queries)
        self._run("NeighborAttention", *inputs, output)
        self._run("NeighborAttentionGrad", *inputs, output, gradient, to_keys, to_queries)
        return [output, to_queries, to_keys]

    def neighbor_moments(self, points: Tensor, queries: Tensor, table: Tensor) -> list[Tensor]:
        output = self._new(len(queries), 11)
        self._run("NeighborMoments", *_matrix(points), *_matrix(table), queries, output)
        return [output]

    def channel_moments(self, values: Tensor, to_mean: Tensor, to_variance: Tensor) -> list[Tensor]:
        mean, variance, to_values = (self._new(*like.shape) for like in (to_mean, to_variance, values))
        self._run("ChannelMoments", *_matrix(values), mean, variance)
        self._run("ChannelMomentsGrad", *_matrix(values), mean, to_mean, to_variance, to_values)
        return [mean, variance, to_values]

    def scale_shift(
        self, values: Tensor, scale: Tensor, shift: Tensor, relu: bool, gradient: Tensor
    ) -> list[Tensor]:
        output, *gradients = (self._new(*like.shape) for like in (values, values, scale, shift))
        self._run("ScaleShift", *_matrix(values), scale, shift, relu, output)
        self._run("ScaleShiftGrad", *_matrix(values), scale, shift, gradient, relu, *gradients)
        return [output, *gradients]
