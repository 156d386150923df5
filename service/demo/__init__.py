"""`raptor-service --demo`: a simulated network that streams into the service."""

NAME = "simulated-demo"
SEED = 5_130_147_202_716_001
"""A `seed` setting that identifies the demo's network. Its policy is not random and ignores it."""


def is_simulated(network: str, seed: int) -> bool:
    """Whether the demo made this network. The name is not enough, since a user may choose it."""
    return seed == SEED and network.startswith(NAME)
