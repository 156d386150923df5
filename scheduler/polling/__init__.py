"""What belongs to a poll: the locations, the gateways, and what was handed out to whom."""
