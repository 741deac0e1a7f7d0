"""Statistics of the whole input, in one pass and bounded memory. It all blocks."""
