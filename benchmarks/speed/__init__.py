"""Speed and memory. Run these tables on an otherwise idle machine."""
