(program (program_statement (name) @name)) @define.program
(module (module_statement (name) @name)) @define.module
(submodule (submodule_statement (name) @name)) @define.module
(interface [
  (subroutine (subroutine_statement name: (_) @name) @head) @define.declaration
  (function (function_statement name: (_) @name) @head) @define.declaration])
(subroutine (subroutine_statement name: (_) @name) @head) @define.subroutine
(function (function_statement name: (_) @name) @head) @define.function
(module_procedure (module_procedure_statement name: (_) @name) @head) @define.subroutine
(derived_type_definition (derived_type_statement (type_name) @name)) @define.struct
; A generic name, and a binding, each call the procedures that they stand for.
(interface (interface_statement (name) @name) @head) @define.function
(binding (binding_name (identifier) @name)) @define.method
(derived_type_procedures (procedure_statement declarator: (method_name) @name @define.declaration))
(method_name) @call
(variable_declaration declarator: [
  (identifier) @name
  (sized_declarator . (identifier) @name)
  (init_declarator left: [(identifier) @name (sized_declarator . (identifier) @name)])] @define.variable)

[(identifier) (type_name) (module_name)] @word
(type_member) @member

; Indexing an array looks the same as calling a function.
(call_expression . [(identifier) @call (derived_type_member_expression (type_member) @call .)])
(subroutine_call subroutine: [(identifier) @call (derived_type_member_expression (type_member) @call .)])

(included_items (identifier) @import)
(parameters (identifier) @local)
