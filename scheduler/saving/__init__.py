"""A network as plain data, which every later release can open."""
