"""`raptor-mqtt`: a bridge between an MQTT broker and the HTTP API."""
