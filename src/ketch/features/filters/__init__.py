"""Strip the noise from commands' output."""
