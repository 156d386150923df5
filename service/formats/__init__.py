"""Decoders from other senders' bytes to messages, one format a file. No HTTP, and no store."""
