"""The policy evar-field, which values a poll by what it teaches about every location.

It inherits evar-raptor's warm-up, and its guards, which poll some locations whatever their score.
"""

from scheduler import field
from scheduler.columns import Array, Rows
from scheduler.policies.base import Cadence, Context
from scheduler.policies.evar_raptor import EvarRaptor, guarded, reports, risk_bonus, roots


class EvarField(EvarRaptor):
    """Polls the locations that teach the field model most."""

    name = "evar-field"
    uses_field = True

    def choose(self, context: Context, scores: Array, taken: Rows, k: int) -> Rows:
        free = context.free.nonzero()[0]
        # `informed` is False during the warm-up, when locations are polled in turn.
        if not (context.informed and len(free)):
            return super().choose(context, scores, taken, k)
        weights = context.state.locations.weight
        rows, gains = field.choose(
            objectives(context), free, taken, weights, k, context.at, context.idle, context.planned
        )
        scores[rows] = gains
        return rows

    def cadence(self, context: Context, sleeper: int, rows: slice) -> Cadence:
        if not context.informed:
            return super().cadence(context, sleeper, rows)
        locations, hand_outs = context.state.locations, context.state.hand_outs
        frequencies, neighbours, overlaps = field.cadence(
            objectives(context),
            sleeper,
            roots(self.scores(context)),
            locations.weight,
            answering=(hand_outs.unanswered == 0) & (locations.enabled > 0),
            at=context.at,
            cycle=context.cycle,
        )
        return Cadence(guarded(context, frequencies[rows], rows), neighbours, overlaps)


def objectives(context: Context) -> list[field.Objective]:
    """An objective for each quantity that has a weight in the choice of polls."""
    return [
        field.Objective(
            field=context.field_of(quantity),
            weight=quantity.settings.weight,
            reports=reports(context, quantity),
            above=quantity.setting("above"),
            below=quantity.setting("below"),
            warn_within=quantity.settings.warn_within_seconds,
            bonus=risk_bonus(quantity),
        )
        for quantity in context.state.quantities.weighted
    ]
