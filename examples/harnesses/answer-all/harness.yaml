# Swarm: three agents share a queue, and each takes the next item when it is free.
steps:
  - id: answers
    agent: explore
    for_each: input
    workers: 3
    prompt: Answer this from the code, citing file and line. {{item}}
