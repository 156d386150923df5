"""The web page at /, and the summary of a network that it shows."""
