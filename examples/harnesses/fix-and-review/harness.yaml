# Producer and reviewer: the findings go back to the same agent, for three rounds at most.
steps:
  - id: fix
    agent: debug
    prompt: Fix this, with a test that fails without the fix. {{input}}
    review_until:
      agent: review
      prompt: Read the uncommitted diff. Is the cause fixed, and would the test catch its return?
