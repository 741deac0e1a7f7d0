"""Check the installation and the settings, for `ketch doctor` and /doctor. It makes no request."""
