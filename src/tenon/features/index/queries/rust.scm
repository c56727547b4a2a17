(function_item name: (_) @name) @function
(function_signature_item name: (_) @name) @function
(macro_definition name: (_) @name) @function
(struct_item name: (_) @name) @type
(enum_item name: (_) @name) @type
(union_item name: (_) @name) @type
(trait_item name: (_) @name) @type
(type_item name: (_) @name) @type
(mod_item name: (_) @name body: (_)) @module
(impl_item
  type: [
    (type_identifier) @name
    (primitive_type) @name
    (scoped_type_identifier name: (_) @name)
    (generic_type type: (_) @name)
    (reference_type type: [(type_identifier) @name (generic_type type: (_) @name)])
  ]) @impl
(const_item name: (_) @name) @variable
(static_item name: (_) @name) @variable

(call_expression
  function: [(identifier) @call (field_expression field: (_) @call) (scoped_identifier name: (_) @call)])
(generic_function
  function: [(identifier) @call (field_expression field: (_) @call) (scoped_identifier name: (_) @call)])
(macro_invocation macro: [(identifier) @call (scoped_identifier name: (_) @call)])
(struct_expression name: (type_identifier) @call)
; The arguments of a macro are only tokens.
(token_tree (identifier) @call . (token_tree "("))

(use_declaration argument: (_) @import)
(mod_item name: (_) @import !body)
