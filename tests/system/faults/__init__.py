"""The fault test: gateways keep working while things break, and a checker reads the outcome."""
