"""One quantity: its readings, their screening, the beliefs about it and its health."""
