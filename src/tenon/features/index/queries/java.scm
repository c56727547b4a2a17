(method_declaration name: (_) @name) @function
(constructor_declaration name: (_) @name) @function
(class_declaration name: (_) @name) @class
(record_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @type
(annotation_type_declaration name: (_) @name) @type
(field_declaration (modifiers "static") declarator: (variable_declarator name: (_) @name)) @variable

(method_invocation name: (_) @call)
(method_reference "::" (identifier) @call)
(object_creation_expression type: [(type_identifier) @call (generic_type (type_identifier) @call)])

(import_declaration [(identifier) (scoped_identifier)] @import)
