"""The field model of one quantity at one moment. It can be asked while the network moves on."""

from functools import cached_property

import numpy as np

from scheduler import field
from scheduler.field import Evidence, Field, Parameters
from scheduler.readings import Readings
from scheduler.record import digest


class Training:
    """The job of learning the model's parameters from one stretch of the record.

    Equal keys give equal parameters, so a result may be stored and shared. Whoever needs the
    parameters first does the job, unless someone has set `parameters` by then.
    """

    def __init__(self, evidence: Evidence, span: tuple[int, int]) -> None:
        blocks = list(evidence.record.spanning(*span))
        # Locations that were registered later must not start the job anew.
        known = evidence.ids <= max((block.highest_id for block in blocks), default=-1)
        ids, positions = evidence.ids[known], evidence.positions[known]
        content = "".join(block.digest for block in blocks).encode()
        content += ids.tobytes() + np.nan_to_num(positions, nan=np.inf).tobytes()
        rules = evidence.bounds, evidence.missing_values
        content += repr(rules).encode()
        self.key = f"{field.VERSION}-{digest(content)}"
        self.parameters: Parameters | None = None
        self._job = blocks, rules, ids, positions

    def learn(self) -> Parameters:
        """Does the job, without keeping its result."""
        blocks, rules, ids, positions = self._job
        readings = Readings.join([block.readings for block in blocks])
        return field.learn(readings.usable(*rules), ids, positions)


class Model:
    """The evidence, and the training that goes with it."""

    def __init__(self, evidence: Evidence, earlier: "Model | None") -> None:
        self.evidence = evidence
        span = field.training_span(evidence.record)
        # While these stay the same, so does the training's key, which is dearer to work out.
        rules = evidence.bounds, evidence.missing_values
        self._basis = evidence.record.lineage, span, evidence.positions.tobytes(), rules
        same = earlier is not None and earlier._basis == self._basis
        self.training: Training = earlier.training if earlier and same else Training(evidence, span)
        if earlier and earlier.training.key == self.training.key:
            self.training = earlier.training

    @cached_property
    def field(self) -> Field:
        """What answers questions. It is learned here if need be."""
        if self.training.parameters is None:
            self.training.parameters = self.training.learn()
        return Field(self.training.parameters, self.evidence)
