"""One module for each wire format. Adapters translate, and do no I/O."""
