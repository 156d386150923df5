"""Other senders' formats, one a file. Each turns a body into messages for `intake.take`."""

from service.wire import chirpstack, influx, influx_probes, senml, things_stack

GROUPS = [influx.routes, influx_probes.routes, things_stack.routes, chirpstack.routes, senml.routes]
