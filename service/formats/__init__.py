"""Turns line protocol, SenML, LoRaWAN webhooks and MQTT messages into readings.

A format's decoder, such as `senml.decode`, turns a body into messages (`messages.py`). Then
`fields.py` picks each message's location and values, and `origins/` checks that they come from the
same sensor as that location's earlier readings.
"""
