# Hierarchical delegation: each level splits its own part for the next.
steps:
  - id: packages
    agent: explore
    prompt: List the packages under {{input}}.
  - id: modules
    agent: explore
    for_each: packages
    prompt: List the modules of {{item}} that have public names without a docstring.
  - id: write
    agent: docs
    for_each: modules
    prompt: Add the missing docstrings to {{item}}, and change nothing else.
