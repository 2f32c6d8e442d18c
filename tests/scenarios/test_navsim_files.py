"""Forms that real NAVSIM and nuPlan files take, and damaged ones."""

import contextlib
import itertools
import pickle
import shutil
import sqlite3

import numpy as np
import pytest
import shapely
from helpers import straight
from hypothesis import given
from hypothesis import strategies as st
from navsim_files import dump, write_submission

import simharness
from simharness.scenarios import map_cache
from simharness.scenarios.errors import DataError, SimharnessError
from simharness.scenarios.navsim import maps
from simharness.scenarios.navsim.opcodes import check_opcodes
from simharness.scenarios.navsim.submissions import read_submission

LOG, MAP = "navsim_logs/test/red-light.pkl", "maps/crossroads/1.0/map.gpkg"
SYNTHETIC = "navhard_two_stage/synthetic_scene_pickles/file-second-0-12.pkl"
PLANS = [straight(9), straight(8, left=5), straight(8, acceleration=-3)]


def scores_in(data, token="red-light", traffic="idm"):
    return simharness.score(simharness.open_scenes(data)[token], PLANS, traffic).values[:, :8].tolist()


def change_frames(data, change):
    dump(data / LOG, [frame | change(frame) for frame in pickle.loads((data / LOG).read_bytes())])


@contextlib.contextmanager
def editing(data):
    with contextlib.closing(sqlite3.connect(data / MAP)) as database, database:
        for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            database.execute(f'DROP TRIGGER "{name}"')  # they call GDAL's functions
        yield database


def change_shapes(database, layer, change):
    for fid, blob in database.execute(f"SELECT fid, geom FROM {layer}").fetchall():
        bare_header = blob[:3] + b"\x01" + blob[4:8]
        shape = change(shapely.from_wkb(blob[40:]))
        database.execute(f"UPDATE {layer} SET geom = ? WHERE fid = ?", (bare_header + shapely.to_wkb(shape), fid))


@pytest.mark.parametrize("kind", [int, float, str, np.int64, np.float64, np.str_, lambda name: f"{name}.0"])
def test_ids_in_a_log_may_have_any_type(data, own_data, kind):
    change_frames(
        own_data,
        lambda frame: {
            "roadblock_ids": [kind(name) for name in frame["roadblock_ids"]],
            "traffic_lights": [(kind(lane), np.bool_(red)) for lane, red in frame["traffic_lights"]],
        },
    )
    assert scores_in(own_data) == scores_in(data) and scores_in(data)[0][3] == 0


@pytest.mark.parametrize("kind", ["TEXT", "REAL"])
def test_ids_in_a_map_may_have_any_type(data, own_data, kind):
    with editing(own_data) as database:
        for layer, column in ("baseline_paths", "lane_fid"), ("lane_connectors", "exit_lane_fid"):
            database.execute(f"ALTER TABLE {layer} RENAME {column} TO former")
            database.execute(f"ALTER TABLE {layer} ADD {column} {kind}")
            database.execute(f"UPDATE {layer} SET {column} = former")
    assert scores_in(own_data) == scores_in(data)


def test_rasters_nulls_heights_and_polygons_in_parts_change_nothing(data, own_data):
    with editing(own_data) as database:
        database.execute("CREATE TABLE drivable_area (id INTEGER PRIMARY KEY, zoom_level INTEGER, tile_data BLOB)")
        database.execute("INSERT INTO gpkg_contents (table_name, data_type) VALUES ('drivable_area', 'tiles')")
        database.execute("INSERT INTO intersections (geom) VALUES (NULL)")
        change_shapes(database, "lane_groups_polygons", lambda shape: shapely.multipolygons([shape]))
        change_shapes(database, "baseline_paths", lambda shape: shapely.force_3d(shape, 7.0))
    assert scores_in(own_data) == scores_in(data)


def test_a_map_without_speed_limits_and_with_an_invalid_polygon_is_scored(own_data):
    def twisted(shape):
        points = shapely.get_coordinates(shape.geoms[0] if hasattr(shape, "geoms") else shape)
        return shapely.polygons(points[[0, 2, 1, *range(3, len(points))]])

    with editing(own_data) as database:
        database.execute("UPDATE lanes_polygons SET speed_limit_mps = NULL")
        change_shapes(database, "lane_group_connectors", twisted)
    assert [row[1] for row in scores_in(own_data)] == [1, 0, 1]


def test_frames_without_objects_or_lights_as_openscene_writes_them(own_data):
    nothing = {"gt_boxes": np.zeros((0, 7)), "gt_names": np.array([]), "gt_velocity_3d": np.zeros((0, 3))}
    change_frames(own_data, lambda frame: {"anns": nothing | {"track_tokens": []}, "traffic_lights": []})
    for traffic in "log", "idm", "reactive":
        assert scores_in(own_data, traffic=traffic)[0][:4] == [1, 1, 1, 1]


def test_objects_without_a_velocity_keep_to_their_log(own_data):
    unknown = np.full((3, 3), np.nan)
    change_frames(own_data, lambda frame: {"anns": frame["anns"] | {"gt_velocity_3d": unknown}})
    assert scores_in(own_data, traffic="reactive") == scores_in(own_data, traffic="log")


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_pickles_of_any_protocol(data, own_data, protocol):
    frames = pickle.loads((data / LOG).read_bytes())
    frames[0]["unused"] = np.array([]), np.array(["a", None]), {1}
    (own_data / LOG).write_bytes(pickle.dumps(frames, protocol))
    assert scores_in(own_data) == scores_in(data)


@pytest.mark.parametrize("core", [b"numpy.core", b"numpy._core"])
@pytest.mark.parametrize("paths", [b"pathlib", b"pathlib._local"])
def test_pickles_of_numpy_1_and_2_and_of_newer_pythons(data, own_data, core, paths):
    frames = pickle.loads((data / LOG).read_bytes())
    content = pickle.dumps([frame | {"lidar_path": data} for frame in frames], protocol=3)  # names are lines of text
    content = content.replace(b"numpy._core", b"numpy.core").replace(b"pathlib._local", b"pathlib")
    (own_data / LOG).write_bytes(content.replace(b"numpy.core", core).replace(b"cpathlib", b"c" + paths))
    assert scores_in(own_data) == scores_in(data)


def test_linked_and_read_only_folders_with_odd_names_are_left_as_they_are(data, tmp_path):
    real, linked = shutil.copytree(data, tmp_path / "50% of #1?"), tmp_path / "linked"
    linked.mkdir()
    for name in "maps", "navsim_logs":
        (linked / name).symlink_to(real / name)
    before = sorted(real.rglob("*"))
    for path in before:
        path.chmod(0o555)
    assert scores_in(linked) == scores_in(data) and sorted(real.rglob("*")) == before


class TestKeptMaps:
    @pytest.fixture
    def reopen(self, own_data, tmp_path, monkeypatch):
        """Opens the map as a new process would, and says whether its file had to be read."""
        monkeypatch.setattr(map_cache, "_SMALL_BYTES", 0)
        monkeypatch.setattr(map_cache, "cache_folder", lambda: tmp_path / "cache")
        opened, open_geopackage = [], maps.open_geopackage
        monkeypatch.setattr(maps, "open_geopackage", lambda path: opened.append(path) or open_geopackage(path))

        def reopen():
            maps._open_map.cache_clear()
            opened.clear()
            return maps.open_map(own_data / "maps", "crossroads"), bool(opened)

        return reopen

    def test_it_is_the_map_that_was_read(self, data, own_data, reopen):
        (_, was_read), (kept, was_read_again) = reopen(), reopen()
        assert (was_read, was_read_again) == (True, False)
        assert scores_in(own_data) == scores_in(data)
        read = maps._read_map(data / MAP)
        assert kept.shapes.tolist() == read.shapes.tolist() and kept.blocks[:] == read.blocks
        np.testing.assert_equal(
            [lane[:5] + lane[6:] for lane in kept.lanes], [lane[:5] + lane[6:] for lane in read.lanes]
        )
        assert kept.read_scenery() == read.read_scenery()

    def test_it_follows_the_file_and_the_code(self, own_data, tmp_path, reopen, monkeypatch):
        reopen()
        with editing(own_data) as database:
            database.execute("UPDATE lanes_polygons SET speed_limit_mps = 3")
        assert reopen()[0].lanes[0].speed_limit == 3
        monkeypatch.setattr(map_cache, "source_digest", lambda module: "newer")
        assert reopen()[1] and len(list(tmp_path.glob("cache/maps/*/*.map"))) == 1

    @pytest.mark.parametrize("size", [0, 99, -99])
    def test_a_copy_that_is_cut_short_is_made_again(self, tmp_path, reopen, size):
        reopen()
        content = (path := next(tmp_path.glob("cache/maps/*/*.map"))).read_bytes()
        path.unlink()
        path.write_bytes(content[:size])
        assert [reopen()[1] for _ in range(2)] == [True, False]

    def test_no_cache_is_needed(self, tmp_path, reopen):
        (tmp_path / "cache").touch()
        assert len(reopen()[0].lanes) == 20


ODD_VALUES = [None, [], {}, "text", -1, 1e300, np.nan, [None], np.zeros((2, 2)), np.array([np.inf] * 7), [(1, 2, 3)]]


def places_in(value, path=()):
    yield path
    if isinstance(value, dict | list):
        keys = value if isinstance(value, dict) else range(len(value))[:4:3]
        for key in ["CAM_F0"] if "CAM_F0" in keys else keys:
            yield from places_in(value[key], (*path, key))


def is_scored_or_refused(data, file, token):
    """Either scores from 0 to 1, or an error of the project's own that names the file."""
    try:
        scene = simharness.open_scenes(data)[token]
        values = np.array([simharness.score(scene, PLANS, way).values[:, :8] for way in ("idm", "reactive")])
        scene.shot("CAM_F0")
    except SimharnessError as error:
        return file in str(error) or token in str(error) or "map" in str(error)
    return ((values >= 0) & (values <= 1)).all()


@pytest.fixture
def one_log(own_data):
    for path in own_data.rglob("*.pkl"):
        if path not in (own_data / LOG, own_data / SYNTHETIC):
            path.unlink()
    return own_data


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_any_value_in_a_log_is_scored_or_refused(one_log):
    content = (one_log / LOG).read_bytes()
    cases = list(itertools.product(list(places_in(pickle.loads(content)))[1:], ODD_VALUES))
    found_before = [((0, "timestamp"), -1), ((0, "map_location"), []), ((3, "traffic_lights", 0), None)]
    for place, value in found_before + [cases[index] for index in np.random.default_rng(0).choice(len(cases), 80)]:
        holder = frames = pickle.loads(content)
        for key in place[:-1]:
            holder = holder[key]
        holder[place[-1]] = value
        dump(one_log / LOG, frames)
        assert is_scored_or_refused(one_log, LOG, "red-light"), (place, value)


@pytest.mark.parametrize(("file", "token"), [(LOG, "red-light"), (SYNTHETIC, "second-0-12"), (MAP, "red-light")])
def test_a_file_with_damaged_bytes_is_scored_or_refused(one_log, file, token):
    content, log = np.fromfile(one_log / file, np.uint8), (one_log / LOG).read_bytes()
    for seed in range(20):
        random, damaged = np.random.default_rng(seed), content.copy()
        damaged[random.integers(len(content), size=len(content) // 20_000 + 1)] = random.integers(256)
        (one_log / LOG).write_bytes(log)  # a log that is in memory keeps its map
        damaged.tofile(one_log / file)
        assert is_scored_or_refused(one_log, file, token), seed


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x80\x04]r\xff\xff\xff\x0f.", "damaged at byte 3"),  # a memo position that would take 4 GB
        (b"\x80\x04\x8e" + (2**62).to_bytes(8, "little") + b"abc.", "damaged at byte 2"),
        (b"\x80\x04\x95" + (2**40).to_bytes(8, "little") + b"].", "damaged at byte 2"),
        (b"PK\x03\x04\n\xff\xff", "not a pickle"),
        (b"", "not a pickle"),
    ],
)
def test_a_pickle_is_not_believed_about_its_sizes(tmp_path, content, cause):
    (tmp_path / "a.pkl").write_bytes(content)
    with pytest.raises(DataError, match=f"a.pkl: cannot be loaded: .*{cause}"):
        read_submission(tmp_path / "a.pkl")


@given(
    st.recursive(st.none() | st.integers() | st.floats() | st.text() | st.binary(), st.lists),
    st.integers(0, pickle.HIGHEST_PROTOCOL),
)
def test_every_whole_pickle_passes_the_check_of_opcodes_and_no_part_of_one(value, protocol):
    check_opcodes(content := pickle.dumps([value, np.zeros(2)], protocol))
    for size in range(0, len(content), 5):
        with pytest.raises(pickle.UnpicklingError):
            check_opcodes(content[:size])


def test_a_submission_that_is_cut_short_is_refused(tmp_path):
    path = write_submission(tmp_path / "submission.pkl", predictions={"a": straight(5), "b": straight(6)})
    content = path.read_bytes()
    for size in range(0, len(content), 7):
        path.write_bytes(content[:size])
        with pytest.raises(DataError, match=r"submission\.pkl: cannot be loaded"):
            read_submission(path)
