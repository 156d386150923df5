"""The HTTP API.

A request arrives on a connection (`connections.py`), and is tracked until it is answered
(`accounting.py`). Its route (`routing.py`) checks the API key and the query, and then calls one of
the functions in `routes/`.
"""
