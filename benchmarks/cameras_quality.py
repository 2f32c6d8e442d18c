"""Measures reprojected frames against the true ones: on a generated street, and on real frames that are left out."""

import math
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

import simharness
from simharness.cameras.images import decode, strip_of
from simharness.cameras.sensing import FrameReport, Sensing
from simharness.course import Course, Rules
from simharness.episode import Episode
from simharness.scenarios.generated.street import Street
from simharness.scenarios.geometry import to_world
from simharness.scenarios.scene import Log, Scene
from simharness.scenarios.strip import FRONT_PANELS, STRIP_HEIGHT, STRIP_WIDTH
from simharness.scenarios.vehicle import ego_poses, ego_states

OFFSETS = {
    "0.5 m sideways": (0, 0.5, 0),
    "1 m sideways": (0, 1, 0),
    "2 m sideways": (0, 2, 0),
    "5 m along": (5, 0, 0),
    "10 degrees of yaw": (0, 0, math.radians(10)),
}
_BLURS_PX = (0.01, 2, 4, 8, 16, 32, 64)


def likeness(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """PSNR in dB over the colours, and SSIM of the brightness with the usual Gaussian window and constants."""
    x, y = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32) - 128 for image in (a, b))
    mean_x, mean_y, xx, yy, xy = (cv2.GaussianBlur(part, (11, 11), 1.5) for part in (x, y, x * x, y * y, x * y))
    structure = (2 * (xy - mean_x * mean_y) + 7.65**2) / (xx - mean_x**2 + yy - mean_y**2 + 7.65**2)
    mean_x, mean_y = mean_x + 128, mean_y + 128
    return cv2.PSNR(a, b), float(
        np.mean(structure * (2 * mean_x * mean_y + 2.55**2) / (mean_x**2 + mean_y**2 + 2.55**2))
    )


def episode_at(scene: Scene, frames: int, offset: tuple[float, ...] = (0, 0, 0), traffic: str = "log") -> Episode:
    """That many frames after the scene. The ego has kept to its log, and is then put beside it."""
    episode = Episode(Course(scene, Rules(traffic, 5 * frames, 5)))
    episode.step, logged = 5 * frames, scene.log.ego[scene.frame : scene.frame + frames + 1]
    episode.rollout[0] = logged[np.arange(episode.step + 1) // 5]
    episode.traffic.advance(episode.rollout, 0, episode.step)
    episode.rollout[:, -1] = ego_states(to_world(np.array(offset, float), ego_poses(logged)[-1])[None])
    return episode


def seen(episode: Episode, source: str = "reprojected", **sensors: object) -> tuple[dict, Sensing]:
    sensing = Sensing(simharness.Sensors(**sensors), source, episode.course.scene, lambda: episode)
    return sensing.sense({}, episode.step), sensing


def true_strip(street: Street, episode: Episode) -> tuple[np.ndarray, np.ndarray]:
    """And each pixel's track."""
    tracks = episode.traffic.tracks
    states = tracks.states[0, :, episode.step]
    present = tracks.objects[states["valid"]], states[states["valid"]]
    images, owners = zip(*(street.photograph(episode.world.pose, panel.camera, *present) for panel in FRONT_PANELS))
    parts = [own[28:-28:2, panel.side_crop : 1920 - panel.side_crop : 2] for own, panel in zip(owners, FRONT_PANELS)]
    return strip_of(images, FRONT_PANELS, (STRIP_WIDTH, STRIP_HEIGHT)), np.hstack(parts)


def box_errors(strip: np.ndarray, truth: np.ndarray, owners: np.ndarray) -> list[float]:
    """For each box in each panel, the shift in pixels at which its true picture fits the strip best."""
    errors, reach = [], 12
    for panel in FRONT_PANELS:
        columns = slice(panel.column, panel.column + panel.width)
        padded = cv2.copyMakeBorder(strip[:, columns], *[reach] * 4, cv2.BORDER_REPLICATE)
        for track in np.unique(owners[:, columns])[1:]:
            mask = np.uint8(owners[:, columns] == track)
            x, y, width, height = cv2.boundingRect(mask)
            if min(width, height) >= 10 and mask.sum() >= 200:
                # With a rim of background, so that a plain face cannot slide.
                mask, window = (
                    cv2.dilate(mask, np.ones((3, 3))),
                    np.s_[max(y - 1, 0) : y + height + 1, max(x - 1, 0) : x + width + 1],
                )
                wanted = truth[:, columns][window]
                area = padded[window[0].start :, window[1].start :][
                    : len(wanted) + 2 * reach, : wanted.shape[1] + 2 * reach
                ]
                misfit = cv2.matchTemplate(area, wanted, cv2.TM_SQDIFF, mask=mask[window])
                errors.append(math.dist(cv2.minMaxLoc(misfit)[2], (reach, reach)))
    return errors


class StreetResult(NamedTuple):
    reprojected: tuple[float, float]  # PSNR and SSIM
    unwarped: tuple[float, float]  # of the frame that was recorded at that time
    box_errors: list[float]
    report: FrameReport
    strip: np.ndarray
    truth: np.ndarray


def on_street(street: Street, episode: Episode) -> StreetResult:
    obs, sensing = seen(episode)
    truth, owners = true_strip(street, episode)
    recorded = seen(episode_at(street.scene, episode.step // 5))[0]["camera"]
    strip = obs["camera"]
    errors = box_errors(strip, truth, owners)
    return StreetResult(likeness(strip, truth), likeness(recorded, truth), errors, sensing.report(), strip, truth)


def rebuilt(log: Log, frame: int, camera: str) -> np.ndarray:
    """From a log in which no camera has an image of that frame."""

    def shots(at: int) -> dict:
        return {name: shot._replace(file=None) if at == frame else shot for name, shot in log.shots(at).items()}

    episode = episode_at(Scene(replace(log, shots=shots), frame - 1), 1)
    return seen(episode, front=False, cameras=camera)[0]["cameras"][camera][0].image


def left_out(log: Log, camera: str, blurs_px: tuple[float, ...] = _BLURS_PX) -> dict[str, np.ndarray]:
    """Mean PSNR and SSIM over the inner frames. The average gets whichever blur is best for each of the two."""
    images, rows = [decode(log.shots(frame)[camera].image) for frame in range(len(log.ego))], []
    for frame in range(1, len(images) - 1):
        average = cv2.addWeighted(images[frame - 1], 0.5, images[frame + 1], 0.5, 0)
        guesses = rebuilt(log, frame, camera), images[frame - 1], *(_blurred(average, sigma) for sigma in blurs_px)
        rows.append([likeness(guess, images[frame]) for guess in guesses])
    means = np.mean(rows, axis=0)
    return {"reprojected": means[0], "blurred average": means[2:].max(axis=0), "frame before": means[1]}


def _blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    shrink = max(int(sigma / 4), 1)  # a wide blur is quicker on a smaller image
    small = cv2.resize(image, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, None, sigma / shrink), image.shape[1::-1])
