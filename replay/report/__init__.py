"""The results as text, as JSON and as self-contained HTML pages."""
