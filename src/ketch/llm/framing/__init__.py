"""Cut a stream of bytes into events, wherever its chunks happen to end."""
