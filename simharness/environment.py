"""The Gymnasium environment `simharness/Drive-v0`."""

from collections.abc import Mapping
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

from simharness import rl
from simharness.agents.policy import NO_SENSORS, Sensors
from simharness.cameras.sensing import Sensing, strips_of
from simharness.cameras.sources import choose_source
from simharness.course import CLOSED_LOOP_TRAFFIC, Rules, prepare_course
from simharness.episode import Episode
from simharness.scenarios.clock import HISTORY_FRAMES, PLAN_POSES, STEP_S
from simharness.scenarios.errors import SettingError
from simharness.scenarios.kernels import Array
from simharness.scenarios.opening import PathLike, open_scenes
from simharness.scenarios.scene import UNKNOWN
from simharness.scoring import score_episode

_PLAN_BOUNDS = np.tile(np.array([200.0, 200.0, np.pi], np.float32), (PLAN_POSES, 1))
_EGO_BOUND = 1e6


class DriveEnv(gymnasium.Env[Any, Array]):
    """Each step takes a plan and follows it for `replan_interval` seconds. The last step's reward is the EPDMS.

    Args:
        data, split, maps: As for `open_scenes`. By default the demo scenes.
        traffic: "reactive", "idm", "lane-follow" or "log".
        cameras: "reprojected", "rendered", "none", with one decision "recorded", or a renderer or its name.
            By default the data set's images, reprojected in a closed loop. Generated scenes are rendered.
        horizon: The episode's length in seconds.
        replan_interval: Up to 4 s. Equal to the horizon, the episode is NAVSIM's single decision.
        render_mode: "rgb_array" for a view from above.
        sensors: Which strips to give, at which size and with how much history.
        action: "plan", or "controls" for acceleration and steering, each from -1 to 1.
        observation: "sensors", or "state" for one privileged vector and no image work.
        camera_args: Keywords for your own renderer.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 2}  # type: ignore[misc]

    def __init__(
        self,
        data: PathLike | None = None,
        split: PathLike | None = None,
        maps: PathLike | None = None,
        traffic: str = CLOSED_LOOP_TRAFFIC,
        cameras: Any = None,
        horizon: float = 4.0,
        replan_interval: float = 0.5,
        render_mode: str | None = None,
        sensors: Sensors | None = None,
        action: str = "plan",
        observation: str = "sensors",
        camera_args: Mapping[str, Any] | None = None,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise SettingError(f"There is no render mode {render_mode!r}. Choose 'rgb_array' or None.")
        if action not in ("plan", "controls") or observation not in ("sensors", "state"):
            raise SettingError("The action is 'plan' or 'controls', and the observation is 'sensors' or 'state'.")
        self.render_mode, self._takes_controls, self._gives_state = (
            render_mode,
            action == "controls",
            observation == "state",
        )
        self.sensors = NO_SENSORS if self._gives_state else Sensors.of(sensors or Sensors())
        if self.sensors.cameras or self.sensors.statuses:
            raise SettingError("The environment gives strips. Single cameras and statuses are for `simharness eval`.")
        self.rules = Rules.from_seconds(traffic, horizon, replan_interval)
        self.scenes = open_scenes(data, split, maps)
        self._source = choose_source(cameras, self.sensors, self.scenes.generated, self.rules.closed_loop, camera_args)
        self._source.load()
        self.cameras = self._source.name
        self.action_space = rl.control_space() if self._takes_controls else spaces.Box(-_PLAN_BOUNDS, _PLAN_BOUNDS)
        self.observation_space = rl.state_space() if self._gives_state else self._sensor_space()
        self._episode: Episode | None = None
        self._tokens: list[str] = []

    @property
    def episode(self) -> Episode:
        """The running episode. Its `world` is what a privileged policy takes."""
        if self._episode is None:
            raise gymnasium.error.ResetNeeded("Call reset() first.")
        return self._episode

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Start the scene `options["token"]`, or a random one whose log covers the horizon."""
        super().reset(seed=seed)
        if unknown := set(options or ()) - {"token"}:
            raise SettingError(f"There is no reset option {unknown.pop()!r}; the only one is 'token'.")
        scene = self.scenes[options["token"] if options else self._random_token()]
        episode = self._episode = Episode(prepare_course(scene, self.rules.for_scene(scene)))
        self._sensing = Sensing(self.sensors, self._source, scene, lambda: episode)
        return self._observe()

    def step(self, action: Array) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """On the last step, `info` also has `scores` and `infractions`."""
        self.episode.advance(self.plan_of(action))
        return self.outcome()

    def plan_of(self, action: Array) -> Array:
        if self.episode.done:
            raise gymnasium.error.ResetNeeded("The episode is over. Call reset().")
        return rl.plan_of_controls(self.episode, action) if self._takes_controls else action

    def outcome(self) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """What `step` returns, once the episode has advanced."""
        obs, info = self._observe()
        if not self.episode.done:
            return obs, 0.0, False, False, info
        scores = score_episode(self.episode)
        info |= {"scores": scores.as_dict(), "infractions": scores.infractions()}
        # The horizon is part of the task, not a cut-off: nothing follows that a learner should estimate.
        return obs, info["scores"]["epdms"], True, False, info

    def render(self) -> Array | None:
        from simharness.cameras.birds_eye import birds_eye

        return birds_eye(self.episode.world, *self.episode.paths()) if self.render_mode else None

    def _random_token(self) -> str:
        if not self._tokens:
            self._tokens = [entry.token for entry in self.scenes.entries() if entry.future_steps >= self.rules.steps]
        if not self._tokens:
            raise SettingError(f"No log in {self.scenes.where} covers a horizon of {self.rules.steps * STEP_S:g} s.")
        return self._tokens[self.np_random.integers(len(self._tokens))]

    def _observe(self) -> tuple[Any, dict[str, Any]]:
        episode, scene = self.episode, self.episode.course.scene
        info: dict[str, Any] = {
            "token": scene.token,
            "time": round(episode.step * STEP_S, 1),
            "loop": "closed" if self.rules.closed_loop else "one-stage",
            "traffic": episode.course.rules.traffic,
            "cameras": self.cameras,
        }
        obs = self._sensing.sense(episode.observation(), episode.step)
        if report := self._sensing.report():
            info["frame"] = report._asdict()
        return rl.state_vector(episode, obs["command"]) if self._gives_state else obs, info

    def _sensor_space(self) -> spaces.Dict:
        width, height = self.sensors.strip_size
        frames = (self.sensors.history,) if self.sensors.history > 1 else ()
        strips = strips_of(self.sensors) if self.cameras != "none" else {}
        return spaces.Dict(
            {
                **{key: spaces.Box(0, 255, (*frames, height, width, 3), np.uint8) for key in strips},
                "ego": spaces.Box(-_EGO_BOUND, _EGO_BOUND, (HISTORY_FRAMES, 7), np.float32),
                "command": spaces.Discrete(UNKNOWN + 1),
            }
        )
