"""What `gymnasium.make_vec("simharness/Drive-v0")` makes."""

import copy
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array

from simharness.agents.plugins.plan_checks import checked_plan
from simharness.environment import DriveEnv
from simharness.scenarios.errors import PlanError, SettingError
from simharness.scenarios.kernels import Array


class DriveVectorEnv(VectorEnv[Any, Any, Any]):
    """Environments that share one data set, its maps and its cameras.

    It takes the arguments of `DriveEnv`, and behaves as Gymnasium's SyncVectorEnv in each `autoreset_mode`.
    `options["token"]` is one token for all environments or a list with one for each.
    """

    def __init__(
        self, num_envs: int = 1, autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP, **options: Any
    ):
        first = DriveEnv(**options)
        self.envs = [copy.copy(first) for _ in range(num_envs)]
        self.num_envs, self.render_mode, self.autoreset_mode = (
            num_envs,
            first.render_mode,
            AutoresetMode(autoreset_mode),
        )
        self.metadata = first.metadata | {"autoreset_mode": self.autoreset_mode}
        self.single_action_space, self.single_observation_space = first.action_space, first.observation_space
        self.action_space = batch_space(first.action_space, num_envs)
        self.observation_space = batch_space(first.observation_space, num_envs)
        self._observations: list[Any] = [None] * num_envs

    def reset(
        self, *, seed: int | list[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        options = dict(options or {})
        mask = options.pop("reset_mask", [True] * self.num_envs)
        tokens = self._for_each(options.pop("token", None), "tokens")
        seeds = self._for_each(range(seed, seed + self.num_envs) if isinstance(seed, int) else seed, "seeds")
        infos: dict[str, Any] = {}
        for index in np.flatnonzero(mask).tolist():
            own = options | ({} if tokens[index] is None else {"token": tokens[index]})
            self._observations[index], info = self.envs[index].reset(seed=seeds[index], options=own)
            infos = self._add_info(infos, info, index)
        return self._batched(), infos

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        if len(actions) != self.num_envs:
            raise PlanError(f"{self.num_envs} environments need {self.num_envs} actions, not {len(actions)}.")
        resets_now = self.autoreset_mode == AutoresetMode.NEXT_STEP
        stepping = {i: env for i, env in enumerate(self.envs) if not (resets_now and env.episode.done)}
        plans = [checked_plan(env.plan_of(actions[index])) for index, env in stepping.items()]  # before any moves
        for env, plan in zip(stepping.values(), plans):
            env.episode.advance(plan)
        rewards, ended = np.zeros(self.num_envs), np.zeros(self.num_envs, np.bool_)
        infos: dict[str, Any] = {}
        for index, env in enumerate(self.envs):
            if index in stepping:
                obs, rewards[index], ended[index], _, info = env.outcome()
            if index not in stepping or (ended[index] and self.autoreset_mode == AutoresetMode.SAME_STEP):
                if index in stepping:
                    infos = self._add_info(infos, {"final_obs": obs, "final_info": info}, index)
                obs, info = env.reset()
            self._observations[index], infos = obs, self._add_info(infos, info, index)
        return self._batched(), rewards, ended, np.zeros(self.num_envs, np.bool_), infos

    def render(self) -> tuple[Any, ...]:
        return tuple(env.render() for env in self.envs)

    def _for_each(self, given: Any, what: str) -> list[Any]:
        values = [given] * self.num_envs if given is None or isinstance(given, str) else list(given)
        if len(values) != self.num_envs:
            raise SettingError(f"{self.num_envs} environments need {self.num_envs} {what}, not {len(values)}.")
        return values

    def _batched(self) -> Any:
        room: Any = create_empty_array(self.single_observation_space, self.num_envs, np.empty)
        return concatenate(self.single_observation_space, self._observations, room)
