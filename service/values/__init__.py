"""Names, numbers and times: reading what senders write, and writing them back out."""
