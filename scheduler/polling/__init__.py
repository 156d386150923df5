"""The bookkeeping of polls: locations, gateways, what was handed out, and what came back."""
