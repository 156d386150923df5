"""The replays of one scenario, each played once."""

import copy
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import partial
from typing import NamedTuple, TypeVar

from replay.networks.in_process import InProcess
from replay.networks.remote import ReplayClient, fresh_network
from replay.networks.transport import Array, Settings
from replay.playing.loop import Detail, Played, Poller, one_thread, play, play_in_process
from replay.playing.policies import resolve
from replay.playing.scenario import Scenario
from replay.playing.workers import Workers, succeeded
from replay.scoring import Score
from scheduler import Policy

Name = TypeVar("Name")
Answer = TypeVar("Answer")


class ReplayKey(NamedTuple):
    """One replay. A seed of None is the scenario's own."""

    policy: str
    k: int
    seed: int | None = None


class _NotYetError(Exception):
    """A question needs a replay that has not finished."""


class Replays:
    """Starts the replays that are asked for, and keeps what they gave."""

    def __init__(
        self, scenario: Scenario, policies: Mapping[str, str | Policy], workers: Workers
    ) -> None:
        self.scenario, self._policies, self._workers = scenario, policies, workers
        self._started: dict[ReplayKey, tuple[Detail, Future[Played]]] = {}

    def start(self, job: ReplayKey, detail: Detail) -> Future[Played]:
        """Play it in-process, unless it has been started in as much detail."""
        if job not in self._started or self._started[job][0] < detail:
            scenario = self.scenario.for_policy(job.policy)
            # The arrays are large, and only those of the main replays are charted.
            keep_runs = detail >= Detail.HINDSIGHT and job.seed is None
            task = partial(_play, scenario, self._settings(scenario, job), detail, keep_runs)
            self._started[job] = detail, self._workers.start(task, scenario.steps)
        return self._started[job][1]

    def play_together(
        self,
        jobs: Sequence[ReplayKey],
        detail: Detail,
        client: ReplayClient | None,
        speed: float | None,
    ) -> None:
        """Play these now, step by step together: on a service, on the wall clock, or both."""
        scenario = self.scenario.starting_now(speed) if speed else self.scenario
        with ExitStack() as stack, one_thread():
            gateways = []
            for job in jobs:
                given = scenario.locations(), self._settings(scenario, job)
                network = (
                    stack.enter_context(fresh_network(client, *given))
                    if client
                    else InProcess(*given)
                )
                gateways.append(Poller(scenario.for_policy(job.policy), network, detail))
            steps = self._workers.here(scenario.steps, len(jobs))
            play(gateways, _on_time(steps, scenario.times) if speed else steps)
            for job, gateway in zip(jobs, gateways, strict=True):
                self._started[job] = detail, Future()
                self._started[job][1].set_result(gateway.finish())

    def answer(self, questions: Mapping[Name, Callable[[], Answer]]) -> dict[Name, Answer]:
        """Answer questions side by side, such as searches that need one replay after another.

        A question calls `score` for what it needs. If that is not ready, the question is put
        aside, and asked again from its start when another replay has finished. So the order in
        which replays finish changes neither the answers nor which replays are played.
        """
        answers: dict[Name, Answer] = {}
        while True:
            for name in [name for name in questions if name not in answers]:
                with suppress(_NotYetError):
                    answers[name] = questions[name]()
            if len(answers) == len(questions):
                return {name: answers[name] for name in questions}
            self._workers.wait()

    def score(self, job: ReplayKey, detail: Detail, quantity: int = 0) -> Score:
        """For use inside a question; see `answer`."""
        future = self.start(job, detail)
        if not succeeded(future):
            raise _NotYetError
        return future.result().scores[quantity]

    def finished(self, jobs: Iterable[ReplayKey] | None = None) -> dict[ReplayKey, Played]:
        """Wait for these replays, or for all that have been started."""
        wanted = {job: self._started[job][1] for job in jobs or self._started}
        return dict(zip(wanted, self._workers.results(list(wanted.values())), strict=True))

    def _settings(self, scenario: Scenario, job: ReplayKey) -> Settings:
        policy = self._policies.get(job.policy, job.policy)
        # An instance must not bring what it learned to the next replay.
        fresh = resolve(policy) if isinstance(policy, str) else copy.deepcopy(policy)
        seed = {} if job.seed is None else {"seed": job.seed}
        return scenario.network_settings(fresh, job.k) | seed


def _play(
    scenario: Scenario, settings: Settings, detail: Detail, keep_runs: bool, steps: Iterable[int]
) -> Played:
    played = play_in_process(scenario, settings, steps, detail)
    return played if keep_runs else played._replace(runs=[])


def _on_time(steps: Iterable[int], times: Array) -> Iterator[int]:
    for step in steps:
        time.sleep(max(0.0, times[step] - time.time()))
        yield step
