"""How a drawn world looks: its colours in RGB, and where its traffic lights hang."""

from simharness.scenarios.tracks import Kind

Colour = tuple[int, int, int]

ZENITH, HORIZON = (96, 150, 224), (196, 218, 244)
GRASS, FAR_GRASS = (88, 128, 66), (140, 168, 132)
WALKWAY, PAVED, KERB = (186, 176, 158), (150, 144, 132), (172, 166, 150)
ROAD, PAINT, CROSSING_PAINT = (76, 77, 81), (238, 238, 238), (196, 196, 198)
GLASS, TYRE, HOUSING = (26, 34, 62), (18, 18, 26), (28, 28, 28)
RED_LAMP, GREEN_LAMP, DARK_LAMP = (255, 24, 16), (16, 255, 112), (56, 56, 56)
EGO = (250, 250, 250)
VEHICLES = ((52, 104, 200), (176, 48, 56), (44, 140, 190), (124, 76, 178), (40, 70, 150))
OTHER_OBJECTS = {
    Kind.PEDESTRIAN: (226, 70, 160),
    Kind.BICYCLE: (170, 70, 226),
    Kind.TRAFFIC_CONE: (250, 120, 20),
    Kind.BARRIER: (230, 96, 30),
    Kind.CZONE_SIGN: (246, 150, 20),
    Kind.GENERIC_OBJECT: (176, 96, 36),
}

# Maps do not say where lights are mounted. Each lane's hang beyond its stop line, so they stay in view from there.
LIGHT_BEYOND_LINE_M = 10.0
RED_LAMP_HEIGHT_M = 5.2
LIGHT_SPACING_M = 0.8  # between the heads for turning left, going straight and turning right


def object_colour(kind: int, track: int) -> Colour:
    return VEHICLES[track % len(VEHICLES)] if kind == Kind.VEHICLE else OTHER_OBJECTS[Kind(kind)]
