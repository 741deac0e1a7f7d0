"""How the model words its replies."""
