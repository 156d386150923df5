"""The service over HTTP, against an empty endpoint and the textbook design."""
