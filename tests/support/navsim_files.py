"""Writes the demo scenes in NAVSIM's file formats, so that its readers can be tested without its data."""

import contextlib
import functools
import json
import math
import pickle
import sys
import types
from unittest import mock

import cv2
import numpy as np
import pyogrio.raw
import pyproj
import shapely
import yaml

import simharness
from simharness.scenarios.geometry import to_frame, to_local
from simharness.scenarios.rig import CAMERA_NAMES, GROUND_Z_M
from simharness.scenarios.tracks import DETECTION, Kind
from simharness.scenarios.vehicle import ego_poses, ego_values

ORIGIN = np.array([331_000.0, 4_690_000.0, 0.0])
KIND_NAMES = np.array([kind.name.lower() for kind in Kind])
_REPRESENTATION = "state_representation"
UTM = "epsg:32619"
TO_DEGREES = pyproj.Transformer.from_crs(UTM, "epsg:4326", always_xy=True)


def write_data_set(root):
    """Six logs, and the splits `few` (three adjacent scenes of each) and `staged` (one two-stage group)."""
    logs = [scene.log for scene in simharness.open_scenes().values()]
    (root / "navsim_logs/test").mkdir(parents=True)
    for log in logs:
        dump(root / f"navsim_logs/test/{log.name}.pkl", frames_of(log))
    maps = {log.map_name: log.map for log in logs}
    for name, road_map in maps.items():
        write_map(root / "maps" / name / "1.0/map.gpkg", road_map)
    (root / "maps/nuplan-maps-v1.0.json").write_text(json.dumps({name: {"version": "1.0"} for name in maps}))

    listed = {"frame_interval": 1, "log_names": [log.name for log in logs]}
    write_split(root, "few", listed | {"tokens": [token for log in logs for token in log.tokens[3:6]]})
    folder = root / "navhard_two_stage/synthetic_scene_pickles"
    folder.mkdir(parents=True)
    pairs = [[f"second-{aside}-{frame}" for frame in (12, 11)] for aside in range(2)]
    for aside, pair in enumerate(pairs):
        for frame, token in zip((12, 11), pair):
            with devkit_classes() as make:
                dump(folder / f"file-{token}.pkl", synthetic_scene(logs[0], frame, token, 0.4 * aside, make))
    second = {"include_synthetic_scenes": True, "reactive_synthetic_initial_tokens": [t for p in pairs for t in p]}
    first = ["curve+1", "curve"]
    write_split(root, "staged", listed | second | {"tokens": first}, reactive_all_mapping=[[*first, pairs]])
    return root


def dump(path, content):
    path.write_bytes(pickle.dumps(content))


def write_split(root, name, scene_filter, data_split="test", **more):
    (root / "splits/scene_filter").mkdir(parents=True, exist_ok=True)
    (root / f"splits/scene_filter/{name}.yaml").write_text(yaml.safe_dump(scene_filter))
    split = {"defaults": [{"scene_filter": name}], "data_split": data_split, **more}
    (root / f"splits/{name}.yaml").write_text(yaml.safe_dump(split))


def detections_of(log, frame):
    rows, starts, track_ids = log.detections
    rows = rows[starts[frame] : starts[frame + 1]]
    return rows, [track_ids[track] for track in rows["track"]]


def frames_of(log, indices=None):
    frames = []
    for index in indices or range(len(log.tokens)):
        token, state = log.tokens[index], log.ego[index]
        pose, (rows, track_ids) = ego_poses(log.ego)[index], detections_of(log, index)
        x, y, heading = to_local(np.column_stack([rows["x"], rows["y"], rows["heading"]]), pose).T
        velocity = to_frame(rows["vx"], rows["vy"], state["cos"], state["sin"])
        z = GROUND_Z_M + rows["height"] / 2
        cameras = {
            name: {
                "data_path": f"{log.name}/{name}/{token}.jpg",
                "sensor2lidar_rotation": np.reshape(shot.camera.rotation, (3, 3)),
                "sensor2lidar_translation": np.array(shot.camera.translation),
                "cam_intrinsic": np.reshape(shot.camera.intrinsics, (3, 3)),
                "distortion": np.array(shot.camera.distortion),
            }
            for name, shot in log.shots(index).items()
        }
        frames.append(
            {
                "token": token,
                "frame_idx": index,
                "scene_token": log.name,
                "timestamp": int(log.times_us[index]),
                "log_name": log.name,
                "map_location": log.map_name,
                "roadblock_ids": list(log.routes[index]),
                "ego2global_translation": pose * (1, 1, 0) + ORIGIN,
                "ego2global_rotation": np.array([math.cos(pose[2] / 2), 0, 0, math.sin(pose[2] / 2)]),
                "ego_dynamic_state": ego_values(log.ego)[index, 3:7].tolist(),
                "driving_command": np.eye(4, dtype=int)[log.commands[index]],
                "traffic_lights": [(int(lane), bool(red)) for lane, red in log.lights[index]],
                "cams": cameras,
                "lidar_path": f"{log.name}/MergedPointCloud/{token}.pcd",
                "can_bus": np.zeros(18),
                **{key: np.eye(4) for key in ("ego2global", "lidar2ego", "lidar2global")},
                "anns": {
                    "gt_boxes": np.column_stack([x, y, z, rows["length"], rows["width"], rows["height"], heading]),
                    "gt_names": KIND_NAMES[rows["kind"]],
                    "gt_velocity_3d": np.column_stack([*velocity, 0 * x]),
                    "instance_tokens": [f"{index:06x}{track:010x}" for track in rows["track"].tolist()],
                    "track_tokens": track_ids,
                },
            }
        )
    return frames


@contextlib.contextmanager
def devkit_classes():
    """Yields make("module.Class", **attributes), whose results pickle as that class."""

    @functools.cache
    def class_at(path):
        module, name = path.rsplit(".", 1)
        parts = module.split(".")
        for end in range(len(parts)):
            sys.modules.setdefault(".".join(parts[: end + 1]), types.ModuleType(module))
        return vars(sys.modules[module]).setdefault(name, type(name, (), {"__module__": module}))

    def make(path, **attributes):
        instance = class_at(path)()
        vars(instance).update(attributes)
        return instance

    with mock.patch.dict(sys.modules):
        yield make


def synthetic_scene(log, last, token, north, make, later=None):
    """The logged scene at frame `last`, with the ego and all that it sees at first moved north.

    `later` are the DetectionsTracks of the next eight frames, by default one cone.
    """
    frames = []
    for frame in frames_of(log, range(last - 3, last + 1)):
        status = {
            "ego_pose": ego_poses(log.ego)[frame["frame_idx"]] + ORIGIN + (0, north, 0),
            "ego_velocity": np.float32(frame["ego_dynamic_state"][:2]),
            "ego_acceleration": np.float32(frame["ego_dynamic_state"][2:]),
            "driving_command": frame["driving_command"],
        }
        annotations = {key.removeprefix("gt_"): value for key, value in frame["anns"].items()}
        cameras = {name.lower(): camera for name, camera in frame["cams"].items()}
        own = {"token": token + "<" * (last - frame["frame_idx"]), "ego_status": status, "annotations": annotations}
        frames.append({key: frame[key] for key in ("timestamp", "roadblock_ids", "traffic_lights")} | own)
        frames[-1]["camera_dict"] = cameras
    cone = np.array([(0, 30, 0, 0, 0, 0.4, 0.4, 0.7, 0, Kind.TRAFFIC_CONE)], DETECTION)
    about = {"log_name": log.name, "map_name": log.map_name, "initial_token": token, "num_history_frames": 4}
    return {
        "scene_metadata": about | {"corresponding_original_initial_token": log.tokens[last - 8]},
        "frames": frames,
        "extended_detections_tracks": later or [detections_tracks(cone, ["later-cone"], make)] * 8,
        "extended_traffic_light_data": None,
    }


def detections_tracks(rows, track_ids, make):
    """nuPlan's record of one frame's DETECTION rows."""
    state, things = "nuplan.common.actor_state", []
    for row, track_id in zip(rows, track_ids):
        place = {"x": row["x"] + ORIGIN[0], "y": row["y"] + ORIGIN[1], "heading": row["heading"]}
        size = {f"_{name}": row[name] for name in ("length", "width", "height")}
        box = make(
            f"{state}.oriented_box.OrientedBox", _center=make(f"{state}.{_REPRESENTATION}.StateSE2", **place), **size
        )
        vector = np.array([row["vx"], row["vy"]])
        velocity = make(f"{state}.{_REPRESENTATION}.StateVector2D", _x=vector[0], _y=vector[1], _array=vector)
        is_agent = row["kind"] <= Kind.BICYCLE
        things.append(
            make(
                f"{state}.agent.Agent" if is_agent else f"{state}.static_object.StaticObject",
                _box=box,
                _metadata=make(f"{state}.scene_object.SceneObjectMetadata", track_token=track_id),
                _tracked_object_type=int(row["kind"]),
                **{"_velocity" if is_agent else "velocity": velocity},
            )
        )
    objects = make(f"{state}.tracked_objects.TrackedObjects", tracked_objects=things)
    return make("nuplan.planning.simulation.observation.observation_type.DetectionsTracks", tracked_objects=objects)


def write_submission(path, interval=0.5, **stages):
    sampling = "nuplan.planning.simulation.trajectory.trajectory_sampling.TrajectorySampling"
    with devkit_classes() as make:

        def trajectory(poses):
            timing = make(sampling, interval_length=interval)
            return make("navsim.common.dataclasses.Trajectory", poses=poses, trajectory_sampling=timing)

        dump(path, {key: [{t: trajectory(poses) for t, poses in plans.items()}] for key, plans in stages.items()})
    return path


def write_map(path, road_map):
    path.parent.mkdir(parents=True)

    def layer(name, shapes, **columns):
        in_degrees = shapely.transform(
            np.array(shapes, object), lambda points: np.column_stack(TO_DEGREES.transform(*(points + ORIGIN[:2]).T))
        )
        values = [np.array(column, np.float64) for column in columns.values()]
        nulls = [np.isnan(column) for column in values]
        values = [v if key.endswith("mps") else np.nan_to_num(v).astype(np.int64) for key, v in zip(columns, values)]
        options = {"layer": name, "driver": "GPKG", "geometry_type": "Unknown", "crs": "EPSG:4326"}
        pyogrio.raw.write(path, shapely.to_wkb(in_degrees), values, list(columns), nulls, **options)

    def table(name, items, **columns):
        layer(name, [item.shape for item in items], **{key: list(map(get, items)) for key, get in columns.items()})

    lanes, connectors = ([lane for lane in road_map.lanes if lane.is_connector == kind] for kind in (False, True))
    blocks, links = ([block for block in road_map.blocks if block.is_connector == kind] for kind in (False, True))
    before = {road_map.lanes[after].id: lane.id for lane in lanes for after in lane.successors}
    lane_columns = {"fid": lambda item: item.id, "speed_limit_mps": lambda lane: lane.speed_limit}
    table(
        "lanes_polygons",
        lanes,
        lane_group_fid=lambda lane: road_map.blocks[lane.block].id,
        lane_fid=lambda lane: lane.id,
        **lane_columns,
    )
    table(
        "lane_connectors",
        connectors,
        lane_group_connector_fid=lambda lane: road_map.blocks[lane.block].id,
        exit_lane_fid=lambda lane: before[lane.id],
        entry_lane_fid=lambda lane: road_map.lanes[lane.successors[0]].id,
        **lane_columns,
    )
    table("gen_lane_connectors_scaled_width_polygons", connectors, lane_connector_fid=lambda lane: lane.id)
    table("lane_groups_polygons", blocks, fid=lambda block: block.id)
    table(
        "lane_group_connectors",
        links,
        fid=lambda block: block.id,
        from_lane_group_fid=lambda block: road_map.blocks[block.predecessors[0]].id,
        to_lane_group_fid=lambda block: road_map.blocks[block.successors[0]].id,
    )
    layer(
        "baseline_paths",
        [shapely.LineString(lane.baseline) for lane in road_map.lanes],
        lane_fid=[math.nan if lane.is_connector else lane.id for lane in road_map.lanes],
        lane_connector_fid=[lane.id if lane.is_connector else math.nan for lane in road_map.lanes],
    )
    scenery = road_map.read_scenery()
    layer("intersections", road_map.junctions)
    layer("carpark_areas", road_map.car_parks)
    layer("generic_drivable_areas", scenery.paved)
    layer("walkways", scenery.walkways)
    layer("crosswalks", scenery.crosswalks)
    layer("stop_polygons", scenery.stop_lines, stop_polygon_type_fid=[2] * len(scenery.stop_lines))
    kinds = [2] * len(scenery.solid_lines) + [0] * len(scenery.dashed_lines)
    layer("boundaries", [*scenery.solid_lines, *scenery.dashed_lines], boundary_type_fid=kinds)
    meta = [np.array(["projectedCoordSystem"], object), np.array([UTM], object)]
    pyogrio.raw.write(path, None, meta, ["key", "value"], layer="meta", driver="GPKG")


def write_images(scenes, cameras, history=1):
    """Each is of one grey, which says its camera and frame: 20 * camera + 4 * frame."""
    for scene in scenes:
        for index, name in enumerate(CAMERA_NAMES):
            for ago in range(history * (name in cameras)):
                (path := scene.shot(name, ago).image).parent.mkdir(parents=True, exist_ok=True)
                cv2.imwrite(str(path), np.full((1080, 1920, 3), 20 * index + 4 * (scene.frame - ago), np.uint8))
