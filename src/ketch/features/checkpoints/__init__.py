"""Record what each call does to files, and take it back."""
