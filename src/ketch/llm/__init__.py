"""Talking to models: messages, wire formats, routing, retries and prices."""
