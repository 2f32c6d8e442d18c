"""Measures how `reactive` traffic behaves beside `log`, and draws the manual's picture.

python benchmarks/traffic.py [--reference ../shared] [--picture docs/traffic.png]
"""

import argparse
import sys
from pathlib import Path

import cv2
import numpy as np

import simharness
from simharness.cameras.birds_eye import birds_eye
from simharness.course import Course, Rules
from simharness.episode import Episode

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from situations import Crossroads
from traffic_checks import pausing, with_braking_ego, with_ego_on_log

_BRAKING_MPS2 = (1.5, 3.0, 6.0)
_DRAWN_S = (1, 3, 6, 9)


def measure(name: str, scenes: list[simharness.Scene]) -> None:
    on_log = [with_ego_on_log(scene) for scene in scenes]
    distances = np.concatenate([result.distances for result in on_log])
    moving = distances[np.concatenate([result.is_moving for result in on_log])]
    print(
        f"{name}, {len(scenes)} scenes. Ego on its log: {distances.mean():.4f} m from the log, moving agents "
        f"{moving.mean():.4f} m, at most {distances.max():.1f} m; "
        f"{sum(result.hidden for result in on_log) / len(distances):.2%} of logged states hidden"
    )
    for rate in _BRAKING_MPS2:
        log_hits, hits, new_pairs = zip(*(with_braking_ego(scene, rate) for scene in scenes))
        print(
            f"  braking at {rate} m/s2: runs into the ego in {sum(hits)} scenes, log in {sum(log_hits)}; "
            f"{sum(map(len, new_pairs))} colliding pairs that the log lacks"
        )


def draw(path: Path) -> None:
    """The ego stops in a junction for 5 s. Meanwhile the light turns red, and the cross traffic starts."""
    roads = Crossroads()
    followers = [roads.actor("we", before, [(0, 8)]) for before in (14, 25)]
    others = [*followers, roads.actor("ns", 4, [(6, 0), (10, 8)]), roads.actor("ew", 10, [(0, 8)])]
    scene = roads.scene("we", 6, [(0, 8)], others, red=lambda time: ["we", "ew"] if time >= 4.5 else ["ns"])
    rows = []
    for traffic in "log", "reactive":
        episode, policy, pictures = Episode(Course(scene, Rules(traffic, 120, 5))), pausing(5, then=5), []
        while not episode.done:
            episode.advance(policy({}, episode.world))
            if episode.step / 10 in _DRAWN_S:
                picture = birds_eye(episode.world, episode.paths()[0], None)[140:, 136:376].copy()
                cv2.putText(picture, f"{traffic} {episode.step // 10} s", (5, 18), 0, 0.5, (255,) * 3, 1, cv2.LINE_AA)
                pictures.append(np.pad(picture, ((2, 2), (2, 2), (0, 0)), constant_values=255))
        rows.append(np.hstack(pictures))
    cv2.imwrite(str(path), np.vstack(rows)[..., ::-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--reference", type=Path, help="the folder of reference data")
    parser.add_argument("--picture", type=Path)
    options = parser.parse_args()
    if options.picture:
        draw(options.picture)
    if reference := options.reference:
        for name, where in {
            "navtest_mini": (reference / "navsim/data", "navtest_mini"),
            "more": (reference / "navsim/more", None, reference / "navsim/data/maps"),
            "Argoverse 2": (reference / "sim-agents/data/av2",),
            "Waymo": (reference / "sim-agents/data/waymo",),
        }.items():
            scenes = simharness.open_scenes(*where).values()
            measure(name, [scene for scene in scenes if scene.future_steps and not scene.synthetic])


if __name__ == "__main__":
    main()
