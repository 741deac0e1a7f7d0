# Research, then build: nothing is written until both readers have reported.
steps:
  - id: code
    agent: explore
    prompt: Find the code that this would touch, and the closest thing to copy from. {{input}}
  - id: tests
    agent: explore
    prompt: Find how such code is tested here, and the command that runs the tests. {{input}}
  - id: build
    needs: [code, tests]
    prompt: Build this, with tests. {{input}}
  - id: verify
    agent: verification
    needs: [build]
    prompt: Run what was built, and try to make it fail. It should do this. {{input}}
