"""How good the polls and estimates are on real data. These tables use every core."""
