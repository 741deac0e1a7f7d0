"""What opens above the prompt and takes the keys: dialogs, pickers and panels."""
