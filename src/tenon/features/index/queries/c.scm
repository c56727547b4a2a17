(function_definition
  declarator: [
    (function_declarator declarator: (identifier) @name)
    (pointer_declarator (function_declarator declarator: (identifier) @name))
    (pointer_declarator (pointer_declarator (function_declarator declarator: (identifier) @name)))
  ]) @function
(declaration
  declarator: [
    (function_declarator declarator: (identifier) @name)
    (pointer_declarator (function_declarator declarator: (identifier) @name))
    (pointer_declarator (pointer_declarator (function_declarator declarator: (identifier) @name)))
  ]) @declaration
(preproc_function_def name: (_) @name) @function
(preproc_def name: (_) @name value: (_)) @variable
(struct_specifier name: (_) @name body: (_)) @type
(union_specifier name: (_) @name body: (_)) @type
(enum_specifier name: (_) @name body: (_)) @type
(type_definition
  declarator: [
    (type_identifier) @name
    (pointer_declarator (type_identifier) @name)
    (function_declarator (parenthesized_declarator (pointer_declarator (type_identifier) @name)))
  ]) @type
(translation_unit
  (declaration
    declarator: (init_declarator
      declarator: [(identifier) @name (_ declarator: (identifier) @name)])) @variable)

(call_expression function: [(identifier) @call (field_expression field: (_) @call)])

(preproc_include path: [(string_literal (string_content) @import) (system_lib_string) @import])
