"""Loads users' pickles without running their code or importing the packages that wrote them."""

import codecs
import collections
import io
import pickle
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from simharness.scenarios.errors import DataError
from simharness.scenarios.garbage import without_garbage_collection
from simharness.scenarios.navsim.opcodes import check_opcodes

_LARGEST_BYTES = 2**31  # all of navtest's logs together take 1 GB


class PlainRecord(list[Any]):
    """Stands in for a data class of NAVSIM or nuPlan, and has only its attributes.

    Its one item is the pickled state. Keeping that, instead of setting each attribute, halves the time of loading.
    """

    __slots__ = ()
    __setstate__ = list.append

    def __init__(self, *_: object) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        if not self or name not in fields_of(self):
            raise AttributeError(f"a record has no {name!r}")
        return fields_of(self)[name]


def fields_of(record: PlainRecord) -> dict[str, Any]:
    """A class with slots pickles two dictionaries, of which the first may be None."""
    state = record[0]
    if type(state) is not tuple:
        return state
    return state[0] | state[1] if state[0] else state[1]


def _array_from(buffer: Any, dtype: np.dtype, shape: tuple[int, ...], order: Any, axes: Any = None) -> np.ndarray:
    flat = np.frombuffer(buffer, dtype)
    if flat.shape == shape:
        return flat
    return flat.reshape(shape, order=order) if axes is None else flat.reshape(shape).transpose(axes)


def _empty_array(*_: object) -> np.ndarray:
    return np.empty(0)  # the pickle goes on to set its shape, type and content


def _path(*parts: str) -> str:
    return str(PurePosixPath(*parts))


_DATA_CLASSES = {
    "navsim.common.dataclasses": ["Trajectory"],
    "nuplan.common.actor_state.agent": ["Agent"],
    "nuplan.common.actor_state.oriented_box": ["OrientedBox"],
    "nuplan.common.actor_state.scene_object": ["SceneObject", "SceneObjectMetadata"],
    "nuplan.common.actor_state.state_representation": ["Point2D", "StateSE2", "StateVector2D", "TimePoint"],
    "nuplan.common.actor_state.static_object": ["StaticObject"],
    "nuplan.common.actor_state.tracked_objects": ["TrackedObjects"],
    "nuplan.common.actor_state.waypoint": ["Waypoint"],
    "nuplan.common.maps.maps_datatypes": ["TrafficLightStatusData", "TrafficLightStatuses"],
    "nuplan.planning.simulation.observation.observation_type": ["DetectionsTracks"],
    "nuplan.planning.simulation.trajectory.predicted_trajectory": ["PredictedTrajectory"],
    "nuplan.planning.simulation.trajectory.trajectory_sampling": ["TrajectorySampling"],
    "shapely.io": ["from_wkb"],  # the outline that a box caches
}
# NumPy's own loaders are private and moved in NumPy 2, so they are replaced, or taken from what it pickles.
_NUMPY_LOADERS = {
    ("multiarray", "_reconstruct"): _empty_array,
    ("multiarray", "scalar"): np.float64(0).__reduce__()[0],
    ("numeric", "_frombuffer"): _array_from,
}
_PATH_CLASSES = ("Path", "PosixPath", "PurePosixPath")
_ALLOWED: dict[tuple[str, str], Any] = {
    **{(module, name): PlainRecord for module, names in _DATA_CLASSES.items() for name in names},
    **{
        (f"numpy.{core}.{module}", name): loader
        for (module, name), loader in _NUMPY_LOADERS.items()
        for core in ("core", "_core")
    },
    **{(module, name): _path for module in ("pathlib", "pathlib._local") for name in _PATH_CLASSES},
    # What protocols 2 and 3 have no opcode for.
    **{(module, "set"): set for module in ("builtins", "__builtin__")},
    ("__builtin__", "bytes"): lambda: b"",
    ("nuplan.common.actor_state.tracked_objects_types", "TrackedObjectType"): int,
    ("nuplan.common.maps.maps_datatypes", "TrafficLightStatusType"): int,
    ("numpy", "ndarray"): PlainRecord,
    ("numpy", "dtype"): np.dtype,
    ("collections", "OrderedDict"): collections.OrderedDict,
    ("_codecs", "encode"): lambda text, _: codecs.latin_1_encode(text)[0],  # how protocol 2 stores bytes
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not data and could run code")
        return _ALLOWED[module, name]


@without_garbage_collection()
def load_pickle(path: Path) -> Any:
    try:
        if path.stat().st_size > _LARGEST_BYTES:
            raise ValueError(f"a pickle may take at most {_LARGEST_BYTES >> 30} GiB")
        check_opcodes(content := path.read_bytes())
        return _DataUnpickler(io.BytesIO(content)).load()
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}.") from error
    except Exception as error:  # damaged pickles raise almost anything
        raise DataError(f"{path}: cannot be loaded: {str(error) or type(error).__name__}.") from error
