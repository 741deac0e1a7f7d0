"""The browser's front end. Pages are rendered here, and a small script keeps them current."""
