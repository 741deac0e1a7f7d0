(function_item name: (_) @name) @define.function
(function_signature_item name: (_) @name) @define.declaration
(struct_item name: (_) @name) @define.struct
(union_item name: (_) @name) @define.struct
(enum_item name: (_) @name) @define.enum
(enum_variant name: (_) @name) @define.constant
(trait_item name: (_) @name) @define.trait
(type_item name: (_) @name) @define.type
(mod_item name: (_) @name body: (_)) @define.module
(const_item name: (_) @name) @define.constant
(static_item name: (_) @name) @define.variable
(macro_definition name: (_) @name) @define.macro
(impl_item type: (_) @name) @define.impl

[(identifier) (type_identifier) (self)] @word
(field_expression field: (field_identifier) @member)
(scoped_identifier name: (identifier) @member)
(scoped_type_identifier name: (type_identifier) @member)

(call_expression function: [
  (identifier) @call
  (field_expression field: (field_identifier) @call)
  (scoped_identifier name: (identifier) @call)])
(generic_function function: [
  (identifier) @call
  (field_expression field: (field_identifier) @call)
  (scoped_identifier name: (identifier) @call)])
(macro_invocation macro: [(identifier) @call (scoped_identifier name: (identifier) @call)])
; The arguments of a macro are only tokens.
(token_tree (identifier) @call . (token_tree . "("))
(token_tree ["." "::"] . (identifier) @member)

(use_declaration argument: (scoped_identifier name: (identifier) @import))
(use_list [(identifier) @import (scoped_identifier name: (identifier) @import)])

(parameter pattern: (identifier) @local)
(let_declaration pattern: (identifier) @local)
(closure_parameters (identifier) @local)
(for_expression pattern: (identifier) @local)
(tuple_pattern (identifier) @local)
