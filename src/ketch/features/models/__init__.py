"""Choosing a model, and connecting a provider."""
