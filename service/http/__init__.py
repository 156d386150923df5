"""The HTTP layer: reading requests, checking access, and writing replies."""
