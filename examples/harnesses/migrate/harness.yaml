# Plan approval: the first step only reads, and the second waits for your word.
steps:
  - id: plan
    agent: plan
    plan_approval: true
    prompt: Plan this in steps that each leave the tests passing, with a way back. {{input}}
  - id: apply
    needs: [plan]
    prompt: Carry out this approved plan, and nothing beyond it.
