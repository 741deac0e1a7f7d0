"""Teammates whose turns are a fleet's jobs.

A stand-in on the lead's machine has the member's mail, tasks and worktree. The job asks it before
each request, and for whatever needs the team or the person, and waits for its answer.
"""
