"""The tool through which every unlisted tool is reached."""
