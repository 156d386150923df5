"""Turns a request into a hand-out, in separate stages that the service calls one at a time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from scheduler.arguments import as_names
from scheduler.field import Parameters
from scheduler.planning import planner, wake_ups
from scheduler.planning.plans import Plan
from scheduler.policies.base import Policy
from scheduler.polling import lists
from scheduler.polling.schedule import Request, Schedule
from scheduler.quantity.model import Training
from scheduler.state import State


@dataclass(slots=True)
class Dispatcher:
    """Answers requests for a list or a wake-up. Only `hand_out` and `answer` change the network.

    The service writes a proposed list to its journal before it hands that list out.
    """

    state: State
    policy: Policy

    def request(
        self,
        at: float,
        k: int | None = None,
        gateway: str = "",
        among: Iterable[str] | None = None,
        live: bool = False,
        sleeper: str | None = None,
    ) -> Request:
        """Checks the arguments, and fills in the network's own k."""
        if k is not None and k < 1:
            raise ValueError("k must be 1 or more")
        if sleeper is not None:
            wake_ups.check(self.state, sleeper)
        among = None if among is None else tuple(sorted(set(as_names(among, "among"))))
        return Request(float(at), int(k or self.state.settings.k), gateway, among, live, sleeper)

    def answer(self, request: Request, preview: bool = False) -> Schedule:
        """Runs `repeat`, `propose` and `hand_out` in one call. A preview skips `hand_out`."""
        if repeated := self.repeat(request):
            return repeated
        schedule = self.propose(request)
        if not preview:
            self.hand_out(schedule)
        return schedule

    def repeat(self, request: Request) -> Schedule | None:
        """The answer that was already given, if this request is a retry of an earlier one."""
        if request.sleeper is not None:
            return wake_ups.repeat(self.state, request)
        return lists.repeat(self.state.hand_outs, request, self.state.settings)

    def can_serve(self, request: Request) -> bool:
        """Whether any location is eligible, so that `propose` would not give an empty list."""
        return request.sleeper is not None or bool(planner.eligible(self.state, request).any())

    def propose(
        self,
        request: Request,
        unrecorded: Sequence[Schedule] = (),
        learned: Mapping[str, Parameters] | None = None,
    ) -> Schedule:
        """A new list or wake-up, which is not handed out yet.

        Parameters
        ----------
        unrecorded
            Other proposals that are about to be handed out. This one avoids their locations.
        learned
            By quantity, older parameters for the field model, to use while newer ones are learned.
        """
        propose = planner.propose if request.sleeper is None else wake_ups.propose
        return propose(self.state, self.policy, request, unrecorded, learned or {})

    def hand_out(self, schedule: Schedule) -> None:
        """Records that a proposal was given to its asker."""
        if schedule.picks:
            hand_outs = self.state.hand_outs
            if schedule.wake_at is None:
                lists.record(hand_outs, schedule, self.state.settings)
            else:
                wake_ups.record(self.state, schedule, schedule.wake_at)
            for quantity in self.state.quantities.by_name.values():
                quantity.after_hand_out(hand_outs.paces)

    def plan(self, request: Request, steps: int) -> Plan:
        """A plan of the next `steps` lists. Each list is computed as the plan is iterated over."""
        return Plan(self.state, self.policy, request, steps, self.trainings())

    def trainings(self) -> dict[str, Training]:
        """By quantity, the job that must train the field model before the policy can choose."""
        if not self.policy.uses_field:
            return {}
        quantities = self.state.quantities.by_name.items()
        return {n: self.state.model(it).training for n, it in quantities if it.settings.weight}
