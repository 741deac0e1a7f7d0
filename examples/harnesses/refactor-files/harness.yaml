# Multi-file refactoring: each agent's work is checked and merged apart.
steps:
  - id: change
    agent: refactor
    for_each: {glob: "src/**/*.py"}
    workers: 4
    isolation: worktree
    prompt: In {{item}} alone, do this if it applies. {{input}}
  - id: check
    agent: verification
    needs: [change]
    prompt: Run the tests, and look for places that this change has missed. {{input}}
