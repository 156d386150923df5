"""`raptor-service --demo`: a simulated network that streams into the service."""

NAME = "simulated-demo"
SEED = 5_130_147_202_716_001
"""The demo's policy uses no seed, so this one marks a network as the demo's own."""


def is_simulated(network: str, seed: int) -> bool:
    """Whether the demo made this network. A user's own may have the same name."""
    return seed == SEED and network.startswith(NAME)
