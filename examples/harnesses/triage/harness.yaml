# Expert pool: the first step picks who works. The others are skipped.
steps:
  - id: sort
    agent: explore
    route: [bug, security, design]
    prompt: |
      Decide who should look at this: bug for wrong behaviour, security for a possible hole, design
      for a question of structure.
  - id: bug
    agent: code-investigator
    prompt: Trace this to its cause. {{input}}
  - id: security
    agent: security
    prompt: Judge whether this can be exploited, and how to close it. {{input}}
  - id: design
    agent: plan
    prompt: Weigh the ways to do this in this project. {{input}}
  - id: answer
    agent: explore
    needs: [bug, security, design]
    prompt: From these reports, give one answer to this. {{input}}
