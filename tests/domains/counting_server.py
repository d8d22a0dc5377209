"""A second environment, on OpenEnv's own server: `python counting_server.py SOCKET_DESCRIPTOR SESSIONS`."""

import random
import sys

import uvicorn
from openenv.core.env_server import Action, Environment, Observation, State, create_fastapi_app


class Move(Action):
    steps: int


class Place(Observation):
    distance: int


class Walk(Environment):
    SUPPORTS_CONCURRENT_SESSIONS = True

    def reset(self, seed=None, episode_id=None, **_):
        self.distance = random.Random(seed).randint(2, 9)
        return Place(distance=self.distance)

    def step(self, action, timeout_s=None, **_):
        self.distance -= action.steps
        return Place(distance=self.distance, done=self.distance <= 0, reward=1.0 if self.distance == 0 else -0.1)

    @property
    def state(self):
        return State()


if __name__ == "__main__":
    app = create_fastapi_app(Walk, Move, Place, max_concurrent_envs=int(sys.argv[2]))
    uvicorn.run(app, fd=int(sys.argv[1]), log_level="warning")
