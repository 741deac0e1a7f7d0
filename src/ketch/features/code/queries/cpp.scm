(class_specifier name: (_) @name body: (_)) @define.class
(namespace_definition name: (_) @name) @define.module
(alias_declaration name: (_) @name) @define.type
(concept_definition name: (_) @name) @define.type
(field_declaration declarator: (_) @declarator) @define.variable

[(namespace_identifier) (this)] @word
(qualified_identifier name: [
  (identifier) @member
  (type_identifier) @member
  (template_function name: (identifier) @member)])
(template_method name: (field_identifier) @member @call)

(call_expression function: [
  (qualified_identifier name: (identifier) @call)
  (qualified_identifier name: (qualified_identifier name: (identifier) @call))
  (qualified_identifier name: (qualified_identifier name: (qualified_identifier name: (identifier) @call)))])
(template_function name: (identifier) @call)
(new_expression type: [(type_identifier) @call (template_type name: (type_identifier) @call)])
(declaration type: (type_identifier) @call declarator: (init_declarator value: (argument_list)))

(parameter_declaration declarator: (reference_declarator (identifier) @local))
