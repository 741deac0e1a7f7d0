(function_declaration name: (identifier) @name) @define.function
(method_declaration
  receiver: (parameter_list (parameter_declaration type: (_) @container))
  name: (field_identifier) @name) @define.method
(method_elem name: (field_identifier) @name) @define.declaration
(type_spec name: (type_identifier) @name type: (struct_type)) @define.struct
(type_spec name: (type_identifier) @name type: (interface_type)) @define.interface
(type_spec name: (type_identifier) @name) @define.type
(type_alias name: (type_identifier) @name) @define.type
(const_spec (identifier) @name) @define.constant
(var_spec (identifier) @name) @define.variable

[(identifier) (type_identifier) (package_identifier)] @word
(selector_expression field: (field_identifier) @member)
(qualified_type name: (type_identifier) @member)
(package_clause (package_identifier) @skip)
(method_declaration receiver: (parameter_list (parameter_declaration
  type: [(type_identifier) @skip (pointer_type (type_identifier) @skip)])))

(call_expression function: [
  (identifier) @call
  (selector_expression field: (field_identifier) @call)
  (index_expression operand: (identifier) @call)])
(type_conversion_expression type: (generic_type type: (type_identifier) @call))

(parameter_declaration (identifier) @local)
(short_var_declaration left: (expression_list (identifier) @local))
(range_clause left: (expression_list (identifier) @local))
