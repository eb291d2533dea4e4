"""`ShortestPathCost` for a Stable-Baselines3 `VecEnv`. It is imported only when given one."""

from typing import Any

from stable_baselines3.common.vec_env import VecEnvWrapper


class VecCost(VecEnvWrapper):  # type: ignore[misc]
    """Charges `venv` through a `Shaper`."""

    def __init__(self, venv: Any, shaper: Any) -> None:
        super().__init__(venv)
        self._shaper, self.rnet = shaper, shaper.rnet

    def reset(self) -> Any:
        """Begin all episodes."""
        observations = self.venv.reset()
        self._shaper.reset(self._shaper.layout.pack(observations, self.num_envs))
        return observations

    def step_wait(self) -> Any:
        """Finish a step, and charge it."""
        observations, raw, ended, infos = self.venv.step_wait()
        states = self._shaper.layout.pack(observations, self.num_envs)
        finals = {i: infos[i]["terminal_observation"] for i in ended.nonzero()[0]}
        terminal = [not info.get("TimeLimit.truncated") for info in infos]
        rewards, costs = self._shaper.step(states, raw, ended, finals, ended & terminal)
        for info, cost, reward in zip(infos, costs.tolist(), raw.tolist(), strict=True):
            info.update(cost=cost, raw_reward=reward)
        return observations, rewards.astype(raw.dtype), ended, infos
