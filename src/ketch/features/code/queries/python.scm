; The captures are explained in extraction.py.
(class_definition name: (identifier) @name) @define.class
(function_definition name: (identifier) @name) @define.function
(assignment left: (identifier) @name) @define.variable
(assignment left: (pattern_list (identifier) @name)) @define.variable
(type_alias_statement left: (type [(identifier) @name (generic_type (identifier) @name)])) @define.type

(identifier) @word
(attribute attribute: (identifier) @member)
(keyword_argument name: (identifier) @skip)

(call function: [(identifier) @call (attribute attribute: (identifier) @call)])
(decorator [(identifier) @call (attribute attribute: (identifier) @call)])

(import_from_statement name: (dotted_name (identifier) @import))
(import_from_statement name: (aliased_import name: (dotted_name (identifier) @import)))

(parameters (identifier) @local)
(lambda_parameters (identifier) @local)
(typed_parameter (identifier) @local)
(default_parameter name: (identifier) @local)
(typed_default_parameter name: (identifier) @local)
(list_splat_pattern (identifier) @local)
(dictionary_splat_pattern (identifier) @local)
(tuple_pattern (identifier) @local)
(pattern_list (identifier) @local)
(for_statement left: (identifier) @local)
(for_in_clause left: (identifier) @local)
(as_pattern_target (identifier) @local)
(named_expression name: (identifier) @local)
(global_statement (identifier) @global)
