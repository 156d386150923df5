"""Storing readings.

Every reading is validated and journalled by `readings.py`. A body in another wire format is first
turned into readings by `messages.py`, and `mqtt.py` adds the checks that only MQTT needs.
"""
