"""One measured quantity, such as temperature: its history, and evar-raptor's beliefs about it."""
