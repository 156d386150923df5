"""`raptor-mqtt`: a bridge between an MQTT broker and the HTTP API.

Readings go from the broker through `inbox` to the service. `estimates`, `polls` and `wake_ups`
publish the service's answers. `bridge` starts a thread for each of these.
"""
