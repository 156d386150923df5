"""A snapshot of one quantity's field model, which can be queried while the network changes."""

from copy import copy
from typing import NamedTuple

import numpy as np

from scheduler import field
from scheduler.columns import Array, Mask, Rows
from scheduler.field import Field, Parameters
from scheduler.field.places import Places, Predictor, Variation, WithPlaces, learn_variation
from scheduler.recent import Recent
from scheduler.record import Record, digest
from scheduler.screening import Evidence, Excuses, Kind, Tracks, recognise
from scheduler.silence import Recognition, Rules, SentBands, silent_times

PAST_TRAININGS = 4
"""So many trainings are kept for questions about the past."""
PAST_WARNINGS = 16
"""The warnings at so many recent moments are kept, since a later warning rests on them. Each
entry has the time at which its search gave up, and when each warning was last raised."""


class Setup(NamedTuple):
    """What is known of a quantity apart from its readings. Arrays are by location, or NaN."""

    positions: Array
    serviced_at: Array
    kind: Kind | None
    deadband: Array | None
    heartbeat: Array | None
    """The declared rules. Each is None if it is set at no location."""
    unasked: Mask
    """Marks the locations that report of their own accord, and so may have a fixed rule."""
    sent: SentBands
    watching_step: Array | None
    """The network's step at each location that watches, and NaN at others; None if none does."""

    def is_serviced(self) -> bool:
        """Whether any location has a `serviced_at`."""
        return bool(np.count_nonzero(self.serviced_at == self.serviced_at))


class Training:
    """The job of learning the model's parameters from one span of the record.

    Two trainings with the same `key` learn the same parameters, so a result may be stored and
    shared. A caller that has such a result may set `parameters`. Otherwise `Model.field` learns
    them when they are first needed. If `kind` is None, the kind is inferred from the same readings.
    """

    def __init__(
        self, evidence: Evidence, setup: Setup, span: tuple[int, int], kind: Kind | None
    ) -> None:
        record = Record(evidence.record.spanning(*span))
        # Leave out locations that are newer than any in the span, so that registering a location
        # does not change the key and cause the parameters to be learned again.
        known = evidence.ids <= max((block.highest_id for block in record.blocks), default=-1)
        if (virtual := evidence.virtual & known).any():
            # Such a location may still have readings that are out of range.
            known[virtual] = np.isin(evidence.ids[virtual], record[:].id)
        rules = evidence.bounds, evidence.missing_values
        self._evidence = Evidence(evidence.ids[known], record, *rules)
        self._positions, self._serviced_at = setup.positions[known], setup.serviced_at[known]
        self._kind, self._unasked, self._sent = kind, setup.unasked[known], setup.sent
        self._declared = [
            it if it is None else it[known] for it in (setup.deadband, setup.heartbeat)
        ]
        content = repr((evidence.record.digest_of(*span), rules, kind)).encode()
        content += self._evidence.ids.tobytes()
        content += np.nan_to_num(np.c_[self._positions, self._serviced_at], nan=np.inf).tobytes()
        content += b"|".join(b"" if it is None else it.tobytes() for it in self._declared)
        self.key = f"{field.VERSION}-{digest(content)}"
        self.parameters: Parameters | None = None
        self._variation: Variation | None = None

    def kind(self) -> Kind:
        """The kind of quantity. If none was given it is inferred, which is quick."""
        self._kind = self._kind or recognise(self._evidence)
        return self._kind

    def learn(self) -> Parameters:
        """Learns and returns the parameters. It does not set `self.parameters`."""
        kind = self.kind()
        return field.learn(self._evidence, self._positions, kind, self._serviced_at, self._silences)

    def _silences(self, tracks: Tracks) -> tuple[Rows, Array]:
        evidence, (deadband, heartbeat) = self._screened(), self._declared
        rules = Recognition(evidence, deadband, heartbeat, self._unasked, None).rules
        return silent_times(evidence, tracks, rules, self._sent)

    def variation(self) -> Variation:
        """How the quantity varies from place to place. It is learned when first asked for."""
        if self._variation is None:
            self.parameters = self.parameters or self.learn()
            trained = Field(self.parameters, self._screened(), self._positions)
            self._variation = learn_variation(trained, self._positions)
        return self._variation

    def _screened(self) -> Evidence:
        """The evidence, screened as its kind. It is a copy, since other threads may be using it."""
        evidence = copy(self._evidence)
        evidence.screen_as(self.kind())
        return evidence


class Model:
    """One quantity's evidence, the training that it calls for, and the `Field` that results.

    Constructing a model is cheap, because nothing is learned until `field` is used. It reuses
    whatever is still valid of the `earlier` model's trainings and screening.
    """

    def __init__(self, evidence: Evidence, setup: Setup, earlier: "Model | None") -> None:
        self.setup, self.positions, kind = setup, setup.positions, setup.kind
        self._field: Field | None = None
        self._span = field.training_span(evidence.record)
        # While `_basis` is unchanged, so are the trainings' keys, which take longer to work out.
        rules = evidence.bounds, evidence.missing_values
        places = setup.positions.tobytes(), setup.serviced_at.tobytes(), evidence.virtual.tobytes()
        declared = [it if it is None else it.tobytes() for it in (setup.deadband, setup.heartbeat)]
        self._basis = evidence.record.digest_of(*self._span), places, rules, declared
        self._trainings: dict[Kind | None, Training] = {}
        self._past: Recent[Training] = earlier._past if earlier else Recent(PAST_TRAININGS)
        # These two are caches for the code that looks ahead.
        self.warnings: Recent[tuple[float, Array]] = (
            earlier.warnings if earlier else Recent(PAST_WARNINGS)
        )
        self.outlooks: Recent[dict[str, Array]] = Recent(1)
        if earlier and earlier._basis == self._basis:
            self._trainings = earlier._trainings

        self.training = self._training(evidence, kind, earlier)
        self.evidence: Evidence = evidence
        evidence.screen_as(self.training.kind(), earlier.evidence if earlier else None)
        # The newest readings may disprove the kind that was inferred from older ones.
        if kind is None and evidence.contradicts_kind():
            self.training = self._training(evidence, "level", earlier)
            evidence.screen_as("level")
        self._recognition: Recognition = Recognition(
            evidence,
            setup.deadband,
            setup.heartbeat,
            setup.unasked,
            earlier._recognition if earlier else None,
        )
        self.rules = self._recognition.rules
        """The fixed rules in use; None if no location has one."""
        if self.rules or setup.watching_step is not None or setup.is_serviced():
            evidence.excuse(_excuses(setup, self.rules))

    @property
    def field(self) -> Field:
        """The field that gives estimates. Its parameters are learned now if they have not been."""
        if self._field is None:
            if self.training.parameters is None:
                self.training.parameters = self.training.learn()
            self._field = self.field_with(self.training.parameters)
        return self._field

    def as_of(self, time: float) -> "Model":
        """The model that the readings up to `time` gave. Even its parameters know no later one."""
        evidence, record = self.evidence, self.evidence.record
        if not time < record.until:
            return self
        part = record.first(record.position(time, "right"))
        dropped = evidence.last_dropped[evidence.last_dropped.time <= time]
        known = Evidence(
            evidence.ids, part, evidence.bounds, evidence.missing_values, dropped, evidence.virtual
        )
        past = Model(known, self.setup, self)
        if past.training.parameters is None and past.training is not self.training:
            past.training = self._past.get(past.training.key) or past.training
        past.keep_training()
        return past

    def keep_training(self) -> None:
        """Keeps this training for `as_of`, even once the record has grown and needs another."""
        self._past.put(self.training.key, self.training)

    def field_with(self, parameters: Parameters) -> Field:
        """A field with these parameters, for use while newer ones are being learned."""
        return Field(parameters, self.evidence, self.positions)

    def places(self, positions: Array) -> Places:
        """Predicts at these rows of (lat, lon), from what `field` says of the sensors."""
        return Places(self.field, self.positions, self.training.variation(), positions)

    def predictor(self, unread: Mask | None) -> Predictor:
        """`field`, extended to the locations marked `unread`, which are estimated as places."""
        if unread is None:
            return self.field
        return WithPlaces(self.field, self.places(self.positions), unread)

    def _training(self, evidence: Evidence, kind: Kind | None, earlier: "Model | None") -> Training:
        if kind not in self._trainings:
            new = Training(evidence, self.setup, self._span, kind)
            old = earlier and earlier._trainings.get(kind)
            self._trainings[kind] = old if old and old.key == new.key else new
        return self._trainings[kind]


def _excuses(setup: Setup, rules: Rules | None) -> Excuses:
    """A node corrects a glitch at its next measurement: within about a step, or a small part of its
    heartbeat.
    """
    seconds = rules.heartbeat / 10 if rules else np.full(len(setup.unasked), np.nan)
    by_rule = seconds > 0
    if setup.watching_step is not None:
        seconds = np.fmin(seconds, 1.5 * setup.watching_step)
    return Excuses(by_rule, seconds, setup.serviced_at)
