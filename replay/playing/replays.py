"""Start the replays of one scenario, and keep their results so that none is played twice."""

import copy
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import partial
from typing import NamedTuple, TypeVar

from replay.networks.in_process import InProcess
from replay.networks.remote import ReplayClient, fresh_network
from replay.networks.transport import Settings
from replay.playing.loop import Detail, Played, Poller, one_thread, play, play_in_process
from replay.playing.policies import ROUND_ROBIN, resolve
from replay.playing.scenario import Scenario
from replay.playing.workers import Workers, succeeded
from replay.scoring import Score
from replay.tables.table import Array
from scheduler import Policy

Name = TypeVar("Name")
Answer = TypeVar("Answer")


class ReplayKey(NamedTuple):
    """Identifies a replay within a scenario. A seed of None means the scenario's own seed."""

    policy: str
    k: int
    seed: int | None = None


class _NotYetError(Exception):
    """Raised inside `Replays.answer` when a search needs a replay that has not finished."""


class Replays:
    """The replays of one scenario that have been started, and their results."""

    def __init__(
        self, scenario: Scenario, policies: Mapping[str, str | Policy], workers: Workers
    ) -> None:
        self.scenario, self._policies, self._workers = scenario, policies, workers
        self._started: dict[ReplayKey, tuple[Detail, Future[Played]]] = {}

    def start(self, key: ReplayKey, detail: Detail) -> Future[Played]:
        """Start a replay in-process, unless it was already started with at least this detail."""
        if key not in self._started or self._started[key][0] < detail:
            scenario = self.scenario.for_policy(key.policy)
            # The arrays are large, and only those of the main replays are charted.
            keep_runs = detail >= Detail.HINDSIGHT and key.seed is None
            task = partial(_play, scenario, self._settings(scenario, key), detail, keep_runs)
            self._started[key] = detail, self._workers.start(task, scenario.steps)
        return self._started[key][1]

    def play_apart(self, scenario: Scenario, k: int, detail: Detail) -> list[Score]:
        """Play another scenario, in which no policy has a say, and return each quantity's score."""
        task = partial(_play, scenario, scenario.network_settings(ROUND_ROBIN, k), detail, False)
        return self._workers.results([self._workers.start(task, scenario.steps)])[0].scores

    def play_together(
        self,
        keys: Sequence[ReplayKey],
        detail: Detail,
        client: ReplayClient | None,
        speed: float | None,
    ) -> None:
        """Play these replays now, in lockstep.

        With `client`, they run on that service. With `speed`, they are paced at that multiple of
        real time.
        """
        scenario = self.scenario.starting_now(speed) if speed else self.scenario
        with ExitStack() as stack, one_thread():
            pollers = []
            for key in keys:
                own = scenario.for_policy(key.policy)
                given = own.locations(), self._settings(own, key)
                network = (
                    stack.enter_context(fresh_network(client, *given))
                    if client
                    else InProcess(*given)
                )
                pollers.append(Poller(own, network, detail))
            steps = self._workers.here(scenario.steps, len(keys))
            play(pollers, _on_time(steps, scenario.times) if speed else steps)
            for key, poller in zip(keys, pollers, strict=True):
                self._started[key] = detail, Future()
                self._started[key][1].set_result(poller.finish())

    def answer(self, questions: Mapping[Name, Callable[[], Answer]]) -> dict[Name, Answer]:
        """Call each function in `questions`, running the replays that they need in parallel.

        A question is a function, such as a search over k, that calls `score` for each replay that
        it needs. If a replay has not finished, the call is abandoned, and is made again from the
        start once any replay finishes. So the order in which replays finish changes neither the
        answers nor which replays are played.
        """
        answers: dict[Name, Answer] = {}
        while True:
            for name in [name for name in questions if name not in answers]:
                with suppress(_NotYetError):
                    answers[name] = questions[name]()
            if len(answers) == len(questions):
                return {name: answers[name] for name in questions}
            self._workers.wait()

    def score(self, key: ReplayKey, detail: Detail, quantity: int = 0) -> Score:
        """The score of a replay, which is started if need be. Call this only inside `answer`."""
        future = self.start(key, detail)
        if not succeeded(future):
            raise _NotYetError
        return future.result().scores[quantity]

    def finished(self, keys: Iterable[ReplayKey] | None = None) -> dict[ReplayKey, Played]:
        """Wait for these replays, or for all that have been started."""
        wanted = {key: self._started[key][1] for key in keys or self._started}
        return dict(zip(wanted, self._workers.results(list(wanted.values())), strict=True))

    def _settings(self, scenario: Scenario, key: ReplayKey) -> Settings:
        policy = self._policies.get(key.policy, key.policy)
        # Each replay gets its own copy, so that a policy cannot carry over what it has learned.
        fresh = resolve(policy) if isinstance(policy, str) else copy.deepcopy(policy)
        seed = {} if key.seed is None else {"seed": key.seed}
        return scenario.network_settings(fresh, key.k) | seed


def _play(
    scenario: Scenario, settings: Settings, detail: Detail, keep_runs: bool, steps: Iterable[int]
) -> Played:
    played = play_in_process(scenario, settings, steps, detail)
    return played if keep_runs else played._replace(runs=[])


def _on_time(steps: Iterable[int], times: Array) -> Iterator[int]:
    for step in steps:
        time.sleep(max(0.0, times[step] - time.time()))
        yield step
