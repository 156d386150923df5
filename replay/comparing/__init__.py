"""Compare policies (study.py), and turn their figures into a decision (verdict.py)."""
