; C++ uses these too.
(function_definition declarator: (_) @declarator) @define.function
(declaration declarator: (_) @declarator) @define.variable
(type_definition declarator: (_) @declarator) @define.type
(struct_specifier name: (_) @name body: (_)) @define.struct
(union_specifier name: (_) @name body: (_)) @define.struct
(enum_specifier name: (_) @name body: (_)) @define.enum
(enumerator name: (identifier) @name) @define.constant
(preproc_function_def name: (identifier) @name parameters: (_) @head) @define.macro
(preproc_def name: (identifier) @name value: (_)) @define.constant

[(identifier) (type_identifier)] @word
(field_expression field: (field_identifier) @member)

(call_expression function: [(identifier) @call (field_expression field: (field_identifier) @call)])

(parameter_declaration declarator: [(identifier) @local (pointer_declarator declarator: (identifier) @local)])
