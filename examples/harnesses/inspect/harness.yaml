# Fan-out and fan-in: three readers side by side, and one that waits for them all.
steps:
  - id: faults
    agent: review
    prompt: Find what gives wrong results in {{input}}.
  - id: holes
    agent: security
    prompt: Find security holes in {{input}}.
  - id: gaps
    agent: explore
    prompt: Find behaviour in {{input}} that no test covers.
  - id: verdict
    agent: review
    needs: [faults, holes, gaps]
    prompt: Check these findings against the code. Drop repeats and false ones, and rank the rest.
