"""Makes the lists and wake-ups for requests that share a round trip, without double-booking.

Before the round trip, `propose_hand_outs` makes the answers that must be journalled. Redis appends
them unless another worker has written first. After the round trip, `answer_or_retry` answers the
remaining requests, or queues them for another try.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from scheduler import Engine, Schedule, Training
from service import work
from service.errors import NotFound, Refusal, Unavailable, no_such_network, refusal_for
from service.store.fold import Fold
from service.store.waiting import Pending, Wanted
from service.work import settle

Result = TypeVar("Result")

MOST_TRIES = 100
MOST_WAKE_UPS = 200
"""The most wake-ups in one round trip, since each one costs more than the one before it."""


class NotLearned(Exception):
    """The field model must be trained before a list can be made.

    The caller runs `trainings` outside the network's queue, so that no write waits for them.
    """

    def __init__(self, trainings: dict[str, Training], fold: Fold) -> None:
        self.trainings = trainings
        self._quick = fold.network.kept <= work.LIGHT_ITEMS
        self._in_order = not (fold.receipts.totals["late"] or fold.corrected)

    def is_awaited_by(self, wanted: Wanted) -> bool:
        """Whether the list should wait for the trainings, even if older parameters exist.

        It waits if the history is small, so that training is quick. It also waits in a replay,
        because every run of a replay must give the same lists. A request counts as part of a replay
        if it gives an explicit time, and the network has had no late or corrected reading.
        """
        return self._quick or (wanted.at is not None and self._in_order)


async def propose_hand_outs(fold: Fold, pending: list[Pending], now: float) -> dict[int, Schedule]:
    """The new lists and wake-ups to journal, by the index of their request."""
    try:
        return await _run(_propose, fold, pending, now)
    except NotLearned:
        # `answer_or_retry` gets the same error once the fold has caught up, and handles it.
        return {}


async def answer_or_retry(
    fold: Fold, name: str, pending: list[Pending], now: float, lost_race: bool
) -> list[Pending]:
    """Answers the requests that need nothing journalled. Returns those that must go again.

    `lost_race` says that Redis refused this worker's hand-outs, because another got in first.
    """
    answers: list[Any]
    try:
        if not fold.network.size:
            raise no_such_network(name)
        answers = await _run(_answer_unrecorded, fold, pending, now)
    except NotFound as error:
        answers = [error] * len(pending)
    except NotLearned as error:
        error.__traceback__ = None  # or its frames would keep the trainings in memory
        needed = error.trainings.keys()
        answers = [None if each.learned.keys() >= needed else error for each in pending]
    again = []
    for each, answer in zip(pending, answers, strict=True):
        each.tries += lost_race or not each.tries
        if answer is not None:
            settle(each.reply, answer)
        elif each.tries > MOST_TRIES:
            settle(each.reply, Unavailable("too many gateways are asking at once; try again"))
        else:
            again.append(each)
    return again


async def _run(
    job: Callable[[Engine, list[Pending], float], Result],
    fold: Fold,
    pending: list[Pending],
    now: float,
) -> Result:
    """Runs the job, in a thread if it is heavy. Raises NotLearned if the policy is not ready."""
    network = fold.network
    if not network.policy.uses_field:
        rows = sum(min(each.wanted.k or network.k, network.size) for each in pending)
        return await work.offload(rows, job, network, pending, now)

    def run_if_learned() -> Result:
        trainings = network.dispatcher.trainings()
        if any(each.parameters is None for each in trainings.values()) and not all(
            each.learned.keys() >= trainings.keys() for each in pending
        ):
            raise NotLearned(trainings, fold)
        return job(network, pending, now)

    estimates = network.size * len(network.settings.quantities)
    items = work.ITEMS_PER_ESTIMATE * estimates + network.unmerged
    return await work.offload(items, run_if_learned)


def _propose(network: Engine, pending: list[Pending], now: float) -> dict[int, Schedule]:
    """Proposes at most one hand-out for each gateway or node.

    Its further requests wait until that one is recorded, and may then be answered as retries.

    A round trip carries either lists or wake-ups, never both. They share the k polls of a step, so
    each kind must be planned after the other's hand-outs are recorded.
    """
    dispatcher = network.dispatcher
    proposed: dict[int, Schedule] = {}
    unrecorded: list[Schedule] = []
    served: set[tuple[str, str | None]] = set()
    for index, each in enumerate(pending):
        wanted = each.wanted
        if wanted.sleeper is not None and len(unrecorded) >= MOST_WAKE_UPS:
            break
        if wanted.preview or (wanted.gateway, wanted.sleeper) in served:
            continue
        if unrecorded and (wanted.sleeper is None) != (unrecorded[0].wake_at is None):
            continue
        try:
            request = wanted.request(network, now)
        except ValueError:
            continue  # it is checked again, and refused, once the fold has caught up
        if dispatcher.repeat(request) is not None:
            continue
        schedule = dispatcher.propose(request, unrecorded, each.learned)
        if schedule.picks:
            proposed[index] = schedule
            unrecorded.append(schedule)
            served.add((wanted.gateway, wanted.sleeper))
    return proposed


def _answer_unrecorded(
    network: Engine, pending: list[Pending], now: float
) -> list[Schedule | Refusal | None]:
    """Each request's answer, or None if it needs a hand-out. Equal requests share one answer."""
    answers: dict[Wanted, Schedule | Refusal | None] = {}
    for each in pending:
        if each.wanted not in answers:
            answers[each.wanted] = _unrecorded(network, each, now)
    return [answers[each.wanted] for each in pending]


def _unrecorded(network: Engine, pending: Pending, now: float) -> Schedule | Refusal | None:
    """The request's answer if it needs no journal entry, and otherwise None.

    Such an answer is a refusal, a repeat of the last answer, a preview or an empty list.
    """
    try:
        request = pending.wanted.request(network, now)
    except ValueError as error:
        return refusal_for(error)
    dispatcher = network.dispatcher
    answer = dispatcher.repeat(request)
    if answer is None and (pending.wanted.preview or not dispatcher.can_serve(request)):
        return dispatcher.propose(request, (), pending.learned)
    return answer
