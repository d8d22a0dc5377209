"""Any OpenEnv server, by its URL. A task is a seed, and the reward is the sum of the server's."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from hopperline.domains.answers import split_reasoning
from hopperline.domains.interface import Domain, Env, EnvTaskSet
from hopperline.domains.openenv.client import ActionRefused, Session, StepResult, wait_until_healthy
from hopperline.domains.problems import Fields, ProblemTask, ProblemTaskSet
from hopperline.errors import InputError
from hopperline.recipe import Recipe
from hopperline.records import RawFile, Score, join_replies

_INSTRUCTIONS = "You are playing a game. Each message is what you observe. Reply with your next action."
_OBJECT = re.compile(r"\{.*\}", re.DOTALL)


class ServedTaskSet(ProblemTaskSet, EnvTaskSet[ProblemTask]):
    """Played on an OpenEnv server."""

    @property
    def url(self) -> str:
        return self.recipe.environment.url

    def wait_until_ready(self) -> None:
        wait_until_healthy(self.url, self.recipe.cluster.wait_minutes * 60)

    def session(self, reset: Mapping[str, Any], shown_field: str) -> Session:
        return Session(self.url, reset, shown_field, self.recipe.cluster.wait_minutes * 60)


def openenv_domain(recipe: Recipe) -> Domain:
    if not recipe.environment.url:
        raise InputError('The domain openenv needs environment.url, such as "http://127.0.0.1:8000".')
    return Domain("openenv", recipe, [AnyEnvTasks], {"environment": 1.0}, headline_metrics=("accepted",))


class AnyEnvTasks(ServedTaskSet):
    kind = "episodes"

    def sample_rows(self) -> Iterable[Mapping[str, Any]]:
        return ({"reset": {"seed": seed}} for seed in range(self.recipe.environment.seeds))

    def problem(self, row: Fields, file: RawFile) -> Mapping[str, Any]:
        """A user's own rows may give other arguments of `reset`, and a `reference`."""
        prompt = [{"role": "system", "content": self.recipe.environment.instructions or _INSTRUCTIONS}]
        return {"prompt": prompt, **row}

    def make_env(self, task: ProblemTask) -> Env:
        return _AnyEnv(self.recipe, self.session(task.fields.get("reset", {}), self.recipe.environment.observation))


class _AnyEnv:
    def __init__(self, recipe: Recipe, session: Session) -> None:
        self._settings, self._session, self.close = recipe.environment, session, session.close
        self._replies: list[str] = []
        self._rewards: list[float] = []

    def begin(self) -> str:
        return _as_text(self._session.reset())

    def step(self, reply: str) -> str | None:
        self._replies.append(reply)
        is_last = len(self._replies) >= self._settings.max_turns
        try:
            outcome = self._session.step(self._action(reply))
        except ActionRefused as refusal:
            if re.search(r'"type": "(missing|extra_forbidden)"', str(refusal)) and self._settings.action:
                raise InputError(
                    f"The environment takes no action with only the field {self._settings.action!r}: {refusal}. Set "
                    'environment.action to its field, or to "" to have the model write the whole action as JSON.'
                ) from None
            return None if is_last else f"That is not a valid action: {refusal}"
        self._rewards.append(outcome.reward)
        return None if outcome.done or is_last else _as_text(outcome)

    def _action(self, reply: str) -> Mapping[str, Any]:
        said = split_reasoning(reply)[1].strip()
        if self._settings.action:
            return {self._settings.action: said}
        try:
            return json.loads(found[0] if (found := _OBJECT.search(said)) else "")
        except (ValueError, RecursionError):
            raise ActionRefused("it must be one JSON object") from None

    def score(self) -> Score:
        total, turns = sum(self._rewards), len(self._replies)
        return Score(
            reward=total,
            reason=f"{len(self._rewards)} of {turns} actions were accepted",
            idle=not "".join(self._replies).strip(),
            answer=join_replies(self._replies),
            parts={"environment": total},
            metrics={"accepted": len(self._rewards) / max(turns, 1)},
        )


def _as_text(outcome: StepResult) -> str:
    return outcome.shown if isinstance(outcome.shown, str) else json.dumps(outcome.shown, ensure_ascii=False)
