"""The demo scenes: six situations that need no download."""

import math
from dataclasses import dataclass

from simharness.scenarios.generated.script import Actor, changing_lane, scripted_scene
from simharness.scenarios.generated.town import LANE_M, Road, Town, course_line
from simharness.scenarios.scene import Scene
from simharness.scenarios.scene_set import Content
from simharness.scenarios.tracks import Kind

_ARM_M, _JUNCTION_RADIUS_M = 160.0, 11.0


@dataclass(frozen=True)
class DemoScenes:
    path = None

    def read(self) -> Content:
        scenes = _curve(), _red_light(), _left_turn(), _cut_in(), _pedestrian(), _blocked_lane()
        return Content({scene.token: scene for scene in scenes})

    def check_map(self, name: str) -> None:
        pass


def _curve() -> Scene:
    town = Town("curve", speed_limit=10.0)
    road = town.road(course_line(0, 0, 0, (55, 0), (55, 1 / 45), (50, -1 / 60), (120, 0)), lanes=1)
    lane, oncoming = town.line_through([road.forward], 0), town.line_through([road.backward], 0)
    others = [Actor(lane, 70, [(0, 9)]), Actor(oncoming, 170, [(0, 8)]), Actor(oncoming, 130, [(0, 9)])]
    return scripted_scene("curve", town.road_map(), [road.forward], Actor(lane, 40, [(0, 9)]), others)


def _crossroads() -> tuple[Town, list[Road]]:
    """Roads to the east, north, west and south."""
    town, roads = Town("crossroads", speed_limit=10.0), []
    for quarter in range(4):
        angle = quarter * math.pi / 2
        x, y = _JUNCTION_RADIUS_M * math.cos(angle), _JUNCTION_RADIUS_M * math.sin(angle)
        roads.append(town.road(course_line(x, y, angle, (_ARM_M, 0)), lanes=1))
    town.junction(roads)
    return town, roads


def _through(town: Town, origin: Road, destination: Road) -> list[int]:
    return [origin.backward, town.links[origin.backward, destination.forward], destination.forward]


def _signals(town: Town, open_roads: list[Road]) -> dict[int, bool]:
    open_blocks = [road.backward for road in open_roads]
    return {lane: origin not in open_blocks for (origin, _), link in town.links.items() for lane in town.lanes_of(link)}


def _red_light() -> Scene:
    town, (east, north, west, south) = _crossroads()
    route = _through(town, west, east)
    ego = Actor(town.line_through(route, 0), _ARM_M - 30, [(0.5, 8), (5.5, 0), (7.5, 0), (12, 7)])
    others = [
        Actor(town.line_through(_through(town, south, north), 0), _ARM_M - 22, [(0, 9)]),
        Actor(town.line_through(_through(town, north, south), 0), _ARM_M - 12, [(0, 8)]),
        Actor(town.line_through([east.backward], 0), _ARM_M - 4),
    ]

    def lights(time: float) -> dict[int, bool]:
        return _signals(town, [north, south] if time < 7 else [east, west])

    return scripted_scene("red-light", town.road_map(), route, ego, others, lights)


def _left_turn() -> Scene:
    town, (_, north, west, south) = _crossroads()
    route = _through(town, west, north)
    ego = Actor(town.line_through(route, 0), _ARM_M - 14, [(0, 6), (2, 5), (6, 5), (10, 9)])
    waiting = [Actor(town.line_through([road.backward], 0), _ARM_M - 4) for road in (north, south)]
    return scripted_scene("left-turn", town.road_map(), route, ego, waiting, lambda time: _signals(town, [west]))


def _avenue(lanes: int) -> tuple[Town, Road]:
    town = Town(f"avenue-{lanes}", speed_limit=11.0)
    return town, town.road(course_line(0, 0, 0.3, (300, 0)), lanes)


def _cut_in() -> Scene:
    town, road = _avenue(lanes=2)
    inner, outer = (town.line_through([road.forward], lane) for lane in range(2))
    others = [
        Actor(changing_lane(inner, 62, 80, -LANE_M), 58, [(2, 7), (4, 4)]),
        Actor(inner, 95, [(0, 10)]),
        Actor(town.line_through([road.backward], 0), 190, [(0, 10)]),
    ]
    ego = Actor(outer, 40, [(0.5, 10), (4.5, 4)])
    return scripted_scene("cut-in", town.road_map(), [road.forward], ego, others)


def _pedestrian() -> Scene:
    town, road = _avenue(lanes=1)
    town.crosswalk(road, 70)
    middle = road.middle[road.middle["arc"].searchsorted(70)]
    across = middle["heading"] + math.pi / 2
    walk = course_line(middle["x"] - 8 * math.cos(across), middle["y"] - 8 * math.sin(across), across, (24, 0))
    ego = Actor(town.line_through([road.forward], 0), 40, [(0.5, 8), (4.8, 0), (6, 0), (11, 8)])
    others = [Actor(walk, 2.5, [(0, 1.2)], Kind.PEDESTRIAN)]
    return scripted_scene("pedestrian", town.road_map(), [road.forward], ego, others)


def _blocked_lane() -> Scene:
    town, road = _avenue(lanes=2)
    outer = town.line_through([road.forward], 1)
    cones = [Actor(changing_lane(outer, 0, 1, left), 76 + left, kind=Kind.TRAFFIC_CONE) for left in (-1.1, 0.0, 1.1)]
    others = [Actor(outer, 84, size=(7.5, 2.4, 3.0)), *cones]
    ego = Actor(changing_lane(outer, 42, 70, LANE_M), 40, [(0, 8)])
    return scripted_scene("blocked-lane", town.road_map(), [road.forward], ego, others)
