"""Keeps a city's indexed map on disk, since reading one takes seconds and hundreds of MB.

A kept map opens in milliseconds. Its arrays are memory-mapped, so that processes share them,
and its lanes and shapes are made when they are asked for.
"""

import contextlib
import functools
import hashlib
import mmap
import pickle
import weakref
from collections.abc import Callable
from pathlib import Path

import filelock
import numpy as np
import shapely

from simharness.scenarios.errors import RunError
from simharness.scenarios.files import replacing
from simharness.scenarios.kernels import cache_folder, source_digest
from simharness.scenarios.lazy_list import LazyList
from simharness.scenarios.road_map import Block, Lane, RoadMap, Scenery

_SMALL_BYTES = 8 * 2**20  # such a map is read in less time than it takes to keep it
_ALIGNMENT = 64
_INDEXES = ("arrays", "owners", "block_lanes", "block_index", "lane_index", "straight_on")
_mapped = weakref.WeakSet[mmap.mmap]()


def kept_map(source: Path, read: Callable[[Path], RoadMap], read_scenery: Callable[[], Scenery]) -> RoadMap:
    """What `read` gives. It is called again when the file, the reader's code or a library has changed."""
    status = source.stat()
    if status.st_size < _SMALL_BYTES:
        return read(source)
    stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns
    version = source_digest(read.__module__), source_digest(__name__), np.__version__, shapely.__version__
    folder = cache_folder() / "maps" / _digest(source.resolve())
    path, road_map = folder / f"{_digest(stamp, version)}.map", None
    with contextlib.suppress(OSError, RunError), filelock.FileLock(folder / ".lock"):  # it also works without a cache
        with contextlib.suppress(OSError, ValueError, EOFError, pickle.UnpicklingError):
            return _load(path, read_scenery)
        for outdated in folder.glob("*.map"):
            outdated.unlink()
        _save(path, road_map := read(source))
        return _load(path, read_scenery)
    return road_map or read(source)


def release_pages() -> None:
    """Or a long run would come to hold every city whole. Maps stay valid: a page comes back when it is read."""
    if hasattr(mmap, "MADV_DONTNEED"):
        for pages in list(_mapped):
            pages.madvise(mmap.MADV_DONTNEED)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _save(path: Path, road_map: RoadMap) -> None:
    """A pickle of the arrays' places and of the rest, and then the arrays."""
    indexes, shapes, shape_starts = {name: getattr(road_map, name) for name in _INDEXES}, bytearray(), [0]
    for shape in road_map.shapes:
        shapes += shape.wkb
        shape_starts.append(len(shapes))
    content = {
        "name": road_map.name,
        "lanes": [lane[: Lane._fields.index("shape")] for lane in road_map.lanes],
        "blocks": [block[: Block._fields.index("shape")] for block in road_map.blocks],
        "junctions": len(road_map.junctions),
        "shapes": np.frombuffer(shapes, np.uint8),
        "shape_starts": np.array(shape_starts),
        "indexes": indexes,
    }
    buffers: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(content, protocol=5, buffer_callback=buffers.append)
    with replacing(path) as temporary, temporary.open("wb") as file:
        pickle.dump((rest, [buffer.raw().nbytes for buffer in buffers]), file)
        for buffer in buffers:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            file.write(buffer.raw())


def _load(path: Path, read_scenery: Callable[[], Scenery]) -> RoadMap:
    with path.open("rb") as file:
        (rest, sizes), end = pickle.load(file), file.tell()
        pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    memory, buffers = memoryview(pages), []
    for size in sizes:
        end += -end % _ALIGNMENT + size
        buffers.append(memory[end - size : end])
    if end != len(memory):
        raise ValueError("the file is cut short")
    content = pickle.loads(rest, buffers=buffers)
    lanes, blocks, starts = content["lanes"], content["blocks"], content["shape_starts"]

    @functools.cache
    def shape(polygon: int) -> shapely.Geometry:
        return shapely.from_wkb(content["shapes"][starts[polygon] : starts[polygon + 1]].tobytes())

    def lane(index: int) -> Lane:
        baseline = road_map.baseline(index)
        return Lane._make([*lanes[index], shape(index), np.column_stack([baseline["x"], baseline["y"]])])

    first_junction = len(lanes) + len(blocks)
    first_car_park = first_junction + content["junctions"]
    road_map = RoadMap(
        content["name"],
        LazyList(lane, range(len(lanes))),
        LazyList(lambda at: Block._make([*blocks[at - len(lanes)], shape(at)]), range(len(lanes), first_junction)),
        LazyList(shape, range(first_junction, first_car_park)),
        LazyList(shape, range(first_car_park, len(starts) - 1)),
        read_scenery,
    )
    vars(road_map).update(content["indexes"])
    _mapped.add(pages)
    return road_map
