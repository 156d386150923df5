"""Real servers and real service processes for the tests."""
