"""An open model on this machine."""
