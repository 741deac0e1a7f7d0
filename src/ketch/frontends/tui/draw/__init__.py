"""From what is to be shown, to rows of styled text."""
