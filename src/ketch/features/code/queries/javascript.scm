(field_definition
  property: (_) @name
  value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @define.method

(formal_parameters (identifier) @local)
(assignment_pattern left: (identifier) @local)
