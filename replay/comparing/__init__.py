"""Sets policies side by side, and draws a decision from their figures."""
