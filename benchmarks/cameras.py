"""Measures the cameras: the error of reprojected frames, and the time of a closed-loop step.

python benchmarks/cameras.py [--reference ../shared] [--only NAME ...] [--pictures FOLDER]
"""

import argparse
import itertools
import tempfile
import time
from pathlib import Path

import cv2
import gymnasium
import numpy as np
from cameras_quality import OFFSETS, episode_at, left_out, on_street, rebuilt
from cameras_real import CAMERAS, moving_log

import simharness
from simharness.cameras.images import decode
from simharness.cameras.reprojection.darkroom import forget
from simharness.scenarios.generated.street import Street

_SEEDS, _FRAMES = (1, 2, 3), (2, 4)
_MORE_OFFSETS = {"3 m sideways": (0, 3, 0), "4 m sideways": (0, 4, 0), "2 m along, between two frames": (2, 0, 0)}


def save(folder: Path | None, name: str, rows: list[list[np.ndarray]], scale: float) -> None:
    if folder:
        picture = np.vstack([np.hstack(row) for row in rows])
        picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        folder.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / name), cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 85])


def street(options: argparse.Namespace, work: Path) -> None:
    streets = [Street(work, seed) for seed in _SEEDS]
    for one in streets:
        one.record(range(13))
    print("| From the logged pose | Reprojected: PSNR, SSIM | Unwarped | Filled in | Boxes: count, mean, worst |")
    print("|---|---|---|---|---|")
    shown = []
    for name, offset in (OFFSETS | _MORE_OFFSETS).items():
        cases = itertools.product(streets, _FRAMES, (1, -1))
        results = [on_street(one, episode_at(one.scene, at, way * np.array(offset))) for one, at, way in cases]
        ours, theirs = np.mean([(result.reprojected, result.unwarped) for result in results], axis=0)
        errors = np.concatenate([result.box_errors for result in results])
        print(
            f"| {name} | {ours[0]:.1f} dB, {ours[1]:.3f} | {theirs[0]:.1f} dB, {theirs[1]:.3f} "
            f"| {np.mean([result.report.filled for result in results]):.1%} "
            f"| {len(errors)}, {errors.mean():.1f} px, {errors.max():.1f} px |",
            flush=True,
        )
        shown += [[results[0].strip, results[0].truth]] * (name in OFFSETS)
    save(options.pictures, "reprojection.jpg", shown, 0.35)


def real(options: argparse.Namespace, work: Path) -> None:
    log = moving_log(options.reference)
    print("| Camera | Reprojected: PSNR, SSIM | Blurred average | Frame before |\n|---|---|---|---|")
    for camera in CAMERAS:
        cells = (f"{psnr:.1f} dB, {ssim:.3f}" for psnr, ssim in left_out(log, camera).values())
        print(f"| `{camera}` | {' | '.join(cells)} |", flush=True)
    pairs = [[rebuilt(log, 5, camera), decode(log.shots(5)[camera].image)] for camera in CAMERAS]
    save(options.pictures, "left-out.jpg", pairs, 0.5)


def with_photographs(reference: Path, data: Path) -> dict[str, Path]:
    """The logs of `more/`, whose images are the reference data's photographs in turn."""
    data.mkdir()
    (data / "navsim_logs").symlink_to(reference / "navsim/more/navsim_logs")
    where = {"data": data, "maps": reference / "navsim/data/maps"}
    for log in {scene.log for scene in simharness.open_scenes(**where).values()}:
        for frame, folder in zip(range(len(log.tokens)), itertools.cycle(sorted(reference.glob("cameras/*/frame_*")))):
            for name, shot in log.shots(frame).items():
                shot.image.parent.mkdir(parents=True, exist_ok=True)
                shot.image.symlink_to(folder / f"CAM_{name[4].replace('B', 'F')}0.jpg")
    return where


def speed(options: argparse.Namespace, work: Path) -> None:
    """Whole episodes, with their resets and scoring. The peer is timed between them, so both meet the same load."""
    where = with_photographs(options.reference, work / "data")
    images = [str(min(options.reference.glob(f"cameras/*/*/{name}.jpg"))) for name in CAMERAS]

    def join_recorded() -> None:
        left, front, right = (cv2.imread(image)[28:-28] for image in images)
        cv2.resize(np.hstack([left[:, 416:-416], front, right[:, 416:-416]]), (2048, 512))

    def play(env: gymnasium.Env, token: str) -> None:
        obs, info = env.reset(options={"token": token})
        while "scores" not in info:
            obs, *_, info = env.step(np.outer(np.arange(1, 9) / 2, [obs["ego"][-1, 3], 0, 0]))

    steps, peers = {}, []
    for what, cameras, stride in [
        ("`rendered`", "rendered", 1),
        ("`reprojected`, a log's scenes in turn", "reprojected", 1),
        ("`reprojected`, nothing kept between episodes", "reprojected", 5),
    ]:
        env = gymnasium.make("simharness/Drive-v0", cameras=cameras, **where)
        tokens = list(env.unwrapped.scenes)[::stride]
        play(env, tokens[-1])  # loads the kernels
        forget()
        ours, peer = [], []
        for token in tokens:
            if "nothing kept" in what:
                forget()
            started = time.process_time()
            play(env, token)
            ours.append((ended := time.process_time()) - started)
            join_recorded()
            peer.append(time.process_time() - ended)
        steps[what] = np.mean(ours) / 8
        peers.append(np.median(peer))
    # The peer's time depends on whether the allocator has to fetch fresh pages, so its best case is taken too.
    print("| A step with a 2048x512 strip | simharness | Three JPEGs to a strip | Ratio | To the peer's best |")
    print("|---|---|---|---|---|")
    for (what, step), peer in zip(steps.items(), peers):
        ratios = (
            f"{join / step:.1f}x faster" if step < join else f"{step / join:.1f}x as long"
            for join in (peer, min(peers))
        )
        print(f"| {what} | {1e3 * step:.1f} ms | {1e3 * peer:.1f} ms | {' | '.join(ratios)} |")


def main() -> None:
    benchmarks = {benchmark.__name__: benchmark for benchmark in (street, real, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--reference", type=lambda path: Path(path).resolve(), help="needed for `real` and `speed`")
    parser.add_argument("--only", nargs="+", choices=benchmarks)
    parser.add_argument("--pictures", type=Path, help="a folder for rebuilt frames beside the true ones")
    options = parser.parse_args()
    names = options.only or (list(benchmarks) if options.reference else ["street"])
    if not options.reference and names != ["street"]:
        parser.error("`real` and `speed` need --reference.")
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as work:
        for name in names:
            benchmarks[name](options, Path(work))
            print()


if __name__ == "__main__":
    main()
