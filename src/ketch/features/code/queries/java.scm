(class_declaration name: (identifier) @name) @define.class
(record_declaration name: (identifier) @name) @define.class
(interface_declaration name: (identifier) @name) @define.interface
(annotation_type_declaration name: (identifier) @name) @define.interface
(enum_declaration name: (identifier) @name) @define.enum
(enum_constant name: (identifier) @name) @define.constant
(method_declaration name: (identifier) @name body: (_)) @define.method
(method_declaration name: (identifier) @name !body) @define.declaration
(constructor_declaration name: (identifier) @name) @define.constructor
(field_declaration declarator: (variable_declarator name: (identifier) @name) @define.variable)
(constant_declaration declarator: (variable_declarator name: (identifier) @name) @define.constant)

[(identifier) (type_identifier) (this)] @word
(field_access field: (identifier) @member)
(method_invocation object: (_) name: (identifier) @member)
(method_reference "::" (identifier) @member @call)

(method_invocation name: (identifier) @call)
(object_creation_expression type: [
  (type_identifier) @call
  (generic_type (type_identifier) @call)
  (scoped_type_identifier (type_identifier) @call .)])

(import_declaration (scoped_identifier name: (identifier) @import))

(formal_parameter name: (identifier) @local)
(local_variable_declaration declarator: (variable_declarator name: (identifier) @local))
(enhanced_for_statement name: (identifier) @local)
