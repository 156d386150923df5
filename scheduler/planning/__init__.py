"""Decides what to hand out: the next list, a plan of several lists, or a node's wake-up."""
