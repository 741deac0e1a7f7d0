"""Batches and fleet workers. Each job runs in a process of its own."""
