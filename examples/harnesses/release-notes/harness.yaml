# Pipeline: each step works from the one before.
steps:
  - id: collect
    agent: explore
    prompt: |
      From git log {{input}}, list the changes that a user would notice, with their commits.
  - id: draft
    needs: [collect]
    prompt: Write release notes from this list, with breaking changes first. Change no file.
  - id: polish
    needs: [draft]
    prompt: Cut these notes to one line a change. Keep every fact, and change no file.
