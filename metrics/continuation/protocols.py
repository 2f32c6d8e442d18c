"""A protocol says where a clip's history ends, how far it is continued, and how the result is weighed."""

from collections.abc import Mapping
from typing import NamedTuple

from simharness.scenarios.clip import Clip
from simharness.scenarios.errors import SettingError

GROUPS = {
    "kinematic": ("linear_speed", "linear_acceleration", "angular_speed", "angular_acceleration"),
    "interactive": ("distance_to_nearest_object", "collision_indication", "time_to_collision"),
    "map": ("distance_to_road_edge", "offroad_indication", "traffic_light_violation"),
}
FEATURES = tuple(feature for group in GROUPS.values() for feature in group)
_WEIGHTS_2024 = dict(zip(FEATURES, (0.05, 0.05, 0.05, 0.05, 0.1, 0.25, 0.1, 0.1, 0.25, 0.0)))
_WEIGHTS_2025 = _WEIGHTS_2024 | {"distance_to_road_edge": 0.05, "traffic_light_violation": 0.05}
_DATA_SETS = {"av2": "Argoverse 2", "waymo": "Waymo", "navsim": "NAVSIM or generated"}


class ContinuationProtocol(NamedTuple):
    name: str
    data_set: str
    history_steps: int  # the present included
    future_steps: int
    weights: Mapping[str, float] = _WEIGHTS_2024
    is_papers: bool = False  # Waymo's package 1.6.4, which scores every type's time to collision, and the paper's edge


# The first for each data set is its default.
PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        ContinuationProtocol("av2", "av2", 50, 60),
        ContinuationProtocol("av2-paper", "av2", 50, 60, is_papers=True),
        ContinuationProtocol("wosac-2025", "waymo", 11, 80, _WEIGHTS_2025),
        ContinuationProtocol("wosac-2024", "waymo", 11, 80),
        ContinuationProtocol("waymo-paper", "waymo", 50, 41, is_papers=True),
        ContinuationProtocol("navsim", "navsim", 16, 40, _WEIGHTS_2025),
    )
}


def protocol_for(clip: Clip, name: str | None) -> ContinuationProtocol:
    fitting = [protocol for protocol in PROTOCOLS.values() if protocol.data_set == clip.data_set]
    if name is not None and PROTOCOLS.get(name) not in fitting:
        raise SettingError(
            f"There is no protocol {name!r} for {_DATA_SETS[clip.data_set]} scenes. "
            f"Choose from: {', '.join(protocol.name for protocol in fitting)}."
        )
    return PROTOCOLS[name] if name else fitting[0]
