"""Whether the service stays correct through faults and long use. These tables take minutes."""
