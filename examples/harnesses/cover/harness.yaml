# Supervisor: one agent decides what the work is, and judges each piece of it.
steps:
  - id: gaps
    agent: review
    prompt: Name up to five behaviours of {{input}} that most need a test, each for its own test file.
  - id: write
    agent: test
    for_each: gaps
    prompt: Write and run the test for this. {{item}}
    review_until:
      agent: review
      rounds: 2
      prompt: Would this test fail if the behaviour broke?
