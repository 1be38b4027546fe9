; C++ has all of these too.

(function_definition declarator: (_) @name) @function
(preproc_function_def name: (_) @name) @function

(struct_specifier name: (_) @name body: (_)) @type
(union_specifier name: (_) @name body: (_)) @type
(enum_specifier name: (_) @name body: (_)) @type
(type_definition declarator: (_) @name) @type

(comment) @comment
