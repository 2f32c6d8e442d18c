"""The fields of Waymo's protobuf messages that are used here, by their published numbers."""

import functools
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# A type in a list is repeated. Packed floats are declared as bytes, which they are on the wire, for NumPy to read.
_MESSAGES: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    "Scenario": {
        "timestamps": (1, ["double"]),
        "tracks": (2, ["Track"]),
        "id": (5, "bytes"),
        "ego_index": (6, "int32"),
        "signal_steps": (7, ["SignalStep"]),
        "features": (8, ["Feature"]),
        "to_predict": (11, ["Prediction"]),
    },
    "Track": {"id": (1, "int32"), "type": (2, "int32"), "states": (3, ["State"])},
    "State": {
        **{name: (number, "double") for number, name in enumerate(("x", "y", "z"), 2)},
        **{name: (n, "float") for n, name in enumerate(("length", "width", "height", "heading", "vx", "vy"), 5)},
        "valid": (11, "bool"),
    },
    "Prediction": {"track_index": (1, "int32")},
    "SignalStep": {"signals": (1, ["Signal"])},
    "Signal": {"lane_id": (1, "int64"), "state": (2, "int32"), "stop_point": (3, "Point")},
    "Feature": {
        "id": (1, "int64"),
        "lane": (3, "Lane"),
        "road_line": (4, "Line"),
        "road_edge": (5, "Line"),
        "crosswalk": (8, "Area"),
    },
    "Lane": {
        "speed_limit_mph": (1, "double"),
        "type": (2, "int32"),
        "points": (8, ["Point"]),
        "exits": (10, ["int64"]),
    },
    "Line": {"type": (1, "int32"), "points": (2, ["Point"])},
    "Area": {"points": (1, ["Point"])},
    "Point": {"x": (1, "double"), "y": (2, "double"), "z": (3, "double")},
    "Submission": {
        "scenarios": (1, ["Rollouts"]),
        "type": (2, "int32"),
        "account_name": (3, "string"),
        "unique_method_name": (4, "string"),
        "authors": (5, ["string"]),
        "affiliation": (6, "string"),
        "description": (7, "string"),
        "method_link": (8, "string"),
        "uses_lidar_data": (9, "bool"),
        "uses_camera_data": (10, "bool"),
        "uses_public_model_pretraining": (11, "bool"),
        "num_model_parameters": (12, "string"),
        "public_model_names": (13, ["string"]),
        "acknowledge_complies_with_closed_loop_requirement": (14, "bool"),
    },
    "Rollouts": {"id": (1, "bytes"), "samples": (2, ["Sample"])},
    "Sample": {"trajectories": (1, ["Trajectory"])},
    "Trajectory": {
        "x": (2, "bytes"),
        "y": (3, "bytes"),
        "z": (4, "bytes"),
        "heading": (5, "bytes"),
        "id": (6, "int32"),
    },
}


def number(message: str, field: str) -> int:
    return _MESSAGES[message][field][0]


def number_types(message: str, *fields: str) -> dict[int, str]:
    """As `Messages.numbers` takes them."""
    kinds = {"double": "f8", "float": "f4"}
    return {number(message, field): kinds.get(str(_MESSAGES[message][field][1]), "i8") for field in fields}


def message_class(name: str) -> Any:
    return _classes()[name]


@functools.cache
def _classes() -> dict[str, Any]:
    """In a pool of our own, so that Waymo's package may be loaded too. Protobuf 4 crashes if one is collected."""
    file, field_class = descriptor_pb2.FileDescriptorProto(name="waymo.proto"), descriptor_pb2.FieldDescriptorProto
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, (field_number, declared) in fields.items():
            kind, label = (declared[0], "REPEATED") if isinstance(declared, list) else (declared, "OPTIONAL")
            field = message.field.add(name=name, number=field_number, label=getattr(field_class, f"LABEL_{label}"))
            if kind in _MESSAGES:
                field.type, field.type_name = field_class.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field_class, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in _MESSAGES}
