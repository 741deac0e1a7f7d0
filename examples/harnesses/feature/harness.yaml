# A mixture: research, an approved plan, parts built side by side and reviewed, and a last check.
steps:
  - id: research
    agent: explore
    prompt: Find the code and the tests that this would touch. {{input}}
  - id: plan
    agent: plan
    needs: [research]
    plan_approval: true
    prompt: Plan this as up to four parts that touch different files. {{input}}
  - id: build
    for_each: plan
    isolation: worktree
    prompt: Build this part of "{{input}}", with tests. {{item}}
    review_until:
      agent: review
      prompt: Read the change, and look for faults.
  - id: verify
    agent: verification
    needs: [build]
    prompt: Run the whole feature, and try to make it fail. {{input}}
