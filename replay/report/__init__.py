"""Present the results as text, as JSON (document.py) and as self-contained HTML pages."""
