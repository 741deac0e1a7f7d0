(abstract_class_declaration name: (_) @name) @define.class
(interface_declaration name: (_) @name) @define.interface
(enum_declaration name: (_) @name) @define.enum
(enum_body [name: (property_identifier) @name @define.constant (enum_assignment name: (property_identifier) @name) @define.constant])
(type_alias_declaration name: (_) @name) @define.type
(internal_module name: (_) @name) @define.module
(function_signature name: (_) @name) @define.declaration
(method_signature name: (property_identifier) @name) @define.declaration
(abstract_method_signature name: (property_identifier) @name) @define.declaration
(public_field_definition
  name: (_) @name
  value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @define.method

(type_identifier) @word
(nested_type_identifier name: (type_identifier) @member)

(required_parameter pattern: (identifier) @local)
(optional_parameter pattern: (identifier) @local)
