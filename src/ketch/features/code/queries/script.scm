; What JavaScript and TypeScript share.
(class_declaration name: (_) @name) @define.class
(class name: (_) @name) @define.class
(function_declaration name: (_) @name) @define.function
(generator_function_declaration name: (_) @name) @define.function
(method_definition name: [(property_identifier) (private_property_identifier)] @name) @define.method
(variable_declarator
  name: (identifier) @name
  value: [(arrow_function body: (_) @body) (function_expression body: (_) @body) (generator_function body: (_) @body)]) @define.function
(variable_declarator name: (identifier) @name value: (class body: (_) @body)) @define.class
(pair
  key: (property_identifier) @name
  value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @define.method
(assignment_expression
  left: (member_expression object: (_) @container property: (property_identifier) @name)
  right: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @define.function
(function_expression name: (identifier) @name) @define.function
(program [
  (lexical_declaration (variable_declarator name: (identifier) @name) @define.variable)
  (variable_declaration (variable_declarator name: (identifier) @name) @define.variable)])
(export_statement declaration: (_ (variable_declarator name: (identifier) @name) @define.variable))

[(identifier) (this) (shorthand_property_identifier)] @word
(member_expression property: (_) @member)

(call_expression function: [(identifier) @call (member_expression property: (_) @call)])
(new_expression constructor: [(identifier) @call (member_expression property: (_) @call)])
(decorator (identifier) @call)

(import_specifier name: (identifier) @import)
(import_clause (identifier) @import)
(export_specifier name: (identifier) @import)
(variable_declarator
  name: [(identifier) @import (object_pattern (shorthand_property_identifier_pattern) @import)]
  value: (call_expression function: (identifier) @_loader (#eq? @_loader "require")))

(variable_declarator name: (identifier) @local)
(arrow_function parameter: (identifier) @local)
(array_pattern (identifier) @local)
(shorthand_property_identifier_pattern) @local
(for_in_statement left: (identifier) @local)
