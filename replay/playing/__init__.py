"""Play a record to a network, which sees only the readings that its policy asks for."""
