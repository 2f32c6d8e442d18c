import json
import os
import shutil
import struct
from dataclasses import replace

import gymnasium
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from clip_files import BLOCK_M, ORIGIN, framed, waymo_scenario, write_argoverse, write_shard
from helpers import rows_of, straight
from hypothesis import given
from hypothesis import strategies as st

import simharness
from simharness.scenarios.clip import columns
from simharness.scenarios.clips.waymo_messages import message_class, number, number_types
from simharness.scenarios.clips.wire import Messages
from simharness.scenarios.errors import DataError, SimharnessError
from simharness.scenarios.kernels import frozen
from simharness.scenarios.scene import STRAIGHT, Detections, Scene

SHARD = "validation.tfrecord-00000-of-00150"
NAMES = ["1234e56789012345", "00123456789", "a3f9"]


@pytest.fixture(scope="module")
def shard(tmp_path_factory):
    return write_shard(tmp_path_factory.mktemp("waymo") / "validation" / SHARD, map(waymo_scenario, NAMES))


def test_a_folder_of_shards_and_one_shard_open_alike(shard):
    assert list(simharness.open_scenes(shard.parents[1])) == list(simharness.open_scenes(shard)) == NAMES
    clip, message = simharness.open_scenes(shard)["a3f9"].log.clip, waymo_scenario("a3f9")
    fields = "x", "y", "z", "heading", "vx", "vy", "length", "width", "height", "valid"
    expected = [[[getattr(state, name) for name in fields] for state in track.states] for track in message.tracks]
    assert columns(clip.states, fields).tolist() == expected
    assert clip.ids.tolist() == [track.id for track in message.tracks]


@given(
    st.lists(
        st.fixed_dictionaries({}, optional={"lane_id": st.integers(-(2**63), 2**63 - 1), "state": st.integers(-9, 9)})
    )
)
def test_the_wire_reader_agrees_with_protobuf(signals):
    content = message_class("SignalStep")(signals=signals).SerializeToString()
    found = Messages.whole(content).children(number("SignalStep", "signals"))
    ids, states = found.numbers(number_types("Signal", "lane_id", "state"))
    assert list(zip(ids, states)) == [(signal.get("lane_id", 0), signal.get("state", 0)) for signal in signals]


@given(st.binary(max_size=60))
def test_the_wire_reader_stays_within_any_bytes(content):
    found = Messages.whole(content).children(1)
    assert all(0 < start <= end <= len(content) for start, end in found.spans)
    assert len(found.numbers({1: "f8", 2: "i8", 3: "f4"})[0]) == len(found.spans)


def test_records_with_a_good_checksum_and_damaged_content_give_clear_errors(tmp_path):
    record, random, outcomes = waymo_scenario("a", agents=5).SerializeToString(), np.random.default_rng(0), set()
    for attempt in range(60):
        damaged = np.frombuffer(record, np.uint8).copy()
        damaged[random.integers(len(damaged), size=20)] = random.integers(256, size=20)
        (path := tmp_path / f"{attempt}.tfrecord").write_bytes(framed(damaged.tobytes()))
        try:
            [scene] = simharness.open_scenes(path).values()
            obs = simharness.observe_history(scene, samples=1)
            simharness.score_continuation(scene, obs["object_ids"], obs["history"][None, :, -1:, :4].repeat(80, 2))
            outcomes.add("scored")
        except DataError as error:
            assert str(path) in str(error)
            outcomes.add("refused")
    assert "refused" in outcomes


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[:-1000], "record 3, scenario a3f9, is truncated"),
        (lambda content: content[:-9] + b"?" + content[-8:], "record 3, scenario a3f9, is corrupt"),
        (lambda content: content + b"12345", "record 4 is truncated"),
        (lambda content: b"", "record 1 is truncated"),
        (
            lambda content: b"<html>Sign in to download</html>",
            "record 1 has a corrupt header, or the file is no TFRecord",
        ),
        (lambda content: framed(b"\x0a\x02ab"), "record 1 is no Scenario"),
        (lambda content: struct.pack("<Q", 2**40) + framed(struct.pack("<Q", 2**40))[-4:], "above the limit"),
    ],
)
def test_a_damaged_shard_is_named_with_its_record(shard, tmp_path, damage, cause):
    (tmp_path / SHARD).write_bytes(damage(shard.read_bytes()))
    with pytest.raises(DataError, match=f"{SHARD}: .*{cause}"):
        list(simharness.open_scenes(tmp_path))


def test_an_id_list_is_read_as_text_however_it_was_saved(shard, tmp_path):
    (ids := tmp_path / "ids.txt").write_bytes(f"\ufeff{NAMES[0]} \r\n\r\n# two\r\n{NAMES[1]}".encode())
    assert list(simharness.open_scenes(shard, ids)) == NAMES[:2]
    for content, cause in (
        (b"1.23E+15\n", "line 1.*spreadsheet"),
        ("a3f9".encode("utf-16"), "not UTF-8"),
        (b"\n", "no scenario"),
    ):
        ids.write_bytes(content)
        with pytest.raises(DataError, match=rf"ids\.txt.*{cause}"):
            simharness.open_scenes(shard, ids)


def test_argoverse_rows_may_come_in_any_order(tmp_path):
    path = write_argoverse(tmp_path / "a" / "val", "one")
    shuffled = shutil.copytree(tmp_path / "a", tmp_path / "b") / "val" / "one" / path.name
    table = pq.read_table(path)
    pq.write_table(table.take(np.random.default_rng(0).permutation(len(table))), shuffled, row_group_size=300)
    first, second = (simharness.open_scenes(tmp_path / name)["one"].log.clip for name in "ab")
    assert first.ids[first.ego] == second.ids[second.ego] == 0
    assert first.ids[first.to_predict].tolist() == second.ids[second.to_predict].tolist() == [101, 102, 103, 104]
    assert (first.states == second.states).all()


def test_damaged_argoverse_files_are_named(tmp_path):
    path = write_argoverse(tmp_path, "one")
    table, [map_path] = pq.read_table(path), path.parent.glob("*.json")
    map_path.write_text(map_path.read_text()[:-20])
    with pytest.raises(DataError, match=f"{map_path.name}: not an Argoverse 2 map"):
        simharness.observe_history(simharness.open_scenes(tmp_path)["one"])
    not_finite = table.set_column(5, "position_x", pa.array(np.full(len(table), np.nan)))
    for changed, cause in (table.drop_columns("heading"), "no 'heading'"), (not_finite, "agent 101 has x = nan"):
        pq.write_table(changed, path)
        with pytest.raises(DataError, match=f"{path.name}: .*{cause}"):
            simharness.open_scenes(tmp_path)["one"]
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(DataError, match=f"{path.name} cannot be read"):
        simharness.open_scenes(tmp_path)["one"]


@pytest.mark.parametrize("pattern", ["*.parquet", "*.json"])
def test_argoverse_files_with_damaged_bytes_are_scored_or_refused(tmp_path, pattern):
    write_argoverse(tmp_path, "one")
    path = next(tmp_path.rglob(pattern))
    content, refused = np.fromfile(path, np.uint8), 0
    for seed in range(30):
        random, damaged = np.random.default_rng(seed), content.copy()
        damaged[random.integers(len(content), size=2)] = random.choice(list(b"0123456789e-[]{}\xff"))
        damaged.tofile(path)
        os.utime(next(path.parent.glob("*.parquet")), (seed, seed))  # or the scene in memory is used again
        try:
            assert 0 <= simharness.score(simharness.open_scenes(tmp_path)["one"], straight(5)).epdms[0] <= 1, seed
        except SimharnessError as error:
            refused += 1
            assert "one" in str(error), seed
    assert refused


@pytest.mark.parametrize("data_set", ["waymo", "av2"])
def test_planners_drive_in_both_data_sets(shard, tmp_path, data_set):
    data = shard if data_set == "waymo" else write_argoverse(tmp_path / "data", "a3f9").parent
    scene = simharness.open_scenes(data)["a3f9"]
    ahead = np.outer(np.arange(1, 9), [scene.start["vx"][0] / 2, 0, 0])
    scores = simharness.score(scene, [ahead, ahead + np.outer(np.arange(1, 9), [0, -1.5, -0.1])], human_filter=False)
    assert (scores.dac.tolist(), scores.ddc[0], scores.lk[0], scene.command) == ([1, 0], 1, 1, STRAIGHT)
    road = shapely.union_all(scene.map.car_parks)
    corner = ORIGIN + BLOCK_M / 2
    assert road.contains(shapely.Point(corner.real, corner.imag + 6.8))
    assert not road.contains(shapely.Point(corner.real, corner.imag + 7.2))

    env = gymnasium.make("simharness/Drive-v0", data=data, traffic="log")
    obs, _ = env.reset(options={"token": "a3f9"})
    assert len(np.unique(obs["camera"].reshape(-1, 3)[::97], axis=0)) > 4
    assert obs["ego"][0, 0] == pytest.approx(-3 * ahead[0, 0], abs=1e-3)


def test_a_waymo_scene_has_its_lights(shard):
    scene = simharness.open_scenes(shard)["a3f9"]
    assert 0 < len(scene.red_lanes(0)) < len(scene.lights(0))


def test_the_logged_driver_keeps_to_road_and_route_in_real_scenes(shared, tmp_path):
    for name, count in ("av2", 6), ("waymo", 2), ("waymo_rebuilt", 3):
        simharness.evaluate(data=shared / "sim-agents/data" / name, policy="human", out=tmp_path / name)
        rows = rows_of(tmp_path / name).values()
        assert [(row["raw_nc"], row["raw_dac"], row["raw_ddc"]) for row in rows] == [(1, 1, 1)] * count


def test_argoverse_road_edges_are_those_of_the_reference_protos(shared):
    scenes = simharness.open_scenes(shared / "sim-agents/data/av2")
    paths = sorted((shared / "sim-agents/expected/av2_protos").iterdir())
    assert len(paths) == 12
    for path in paths:
        name, variant, _ = path.name.split(".")
        clip, features = scenes[name].log.clip, message_class("Scenario").FromString(path.read_bytes()).features
        expected = [[[p.x, p.y, p.z] for p in one.road_edge.points] for one in features if one.HasField("road_edge")]
        edges = clip.read_paper_road_edges() if variant == "paper" else clip.streets.road_edges
        assert [len(edge) for edge in edges] == [len(edge) for edge in expected]
        np.testing.assert_allclose(np.concatenate(edges), np.concatenate(expected), rtol=0, atol=1e-6)


def test_the_papers_id_lists_select_scenes(shared):
    data, index = shared / "sim-agents/data", json.loads((shared / "sim-agents/expected/index.json").read_text())
    for name, count, start in ("R20P_A2", 5000, "00a0ec58"), ("500C_A2", 500, "0a1e6f0a"):
        scenes = simharness.open_scenes(data / "av2", data / f"id_lists/{name}_scenario_ids.txt")
        assert len(scenes.split.tokens) == count
        assert set(scenes) == {case["scenario_id"] for case in index if case["scenario_id"].startswith(start)}


def test_what_a_log_sees_only_later_is_not_in_its_clips_history(demo):
    scene = demo["cut-in"]
    rows, starts, ids = scene.log.detections
    frames = np.arange(len(starts) - 1).repeat(np.diff(starts))
    kept = np.select([rows["track"] == 0, rows["track"] == 1], [frames == scene.frame + 2, frames != scene.frame], True)
    detections = Detections(frozen(rows[kept]), frozen(np.searchsorted(frames[kept], np.arange(len(starts)))), ids)
    thinned = Scene(replace(scene.log, read_detections=lambda: detections), scene.frame)
    assert [simharness.observe_history(one)["object_ids"].tolist() for one in (scene, thinned)] == [
        [0, 1, 2, 3],
        [0, 3],
    ]
