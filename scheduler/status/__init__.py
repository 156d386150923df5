"""How each location is doing: the rules for its status, wrong clocks, and tables of both."""
