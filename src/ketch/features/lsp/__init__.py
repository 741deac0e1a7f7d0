"""Language servers: the LSP tool, and new diagnostics after an edit."""
