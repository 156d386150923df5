"""The field model against round robin, PySensors and a Kalman filter under the Whittle index."""
