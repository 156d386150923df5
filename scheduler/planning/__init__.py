"""Where a poll is chosen: a policy ranks, and the hand-out rules make a list of that."""
