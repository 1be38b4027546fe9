; What JavaScript and TypeScript share.

(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(method_definition name: (_) @name) @method
(variable_declarator
  name: (identifier) @name
  value: [(arrow_function) (function_expression) (generator_function)]) @function
(variable_declarator
  name: (identifier) @name
  value: (call_expression
    function: (_) @_wrapper
    arguments: (arguments . [(arrow_function) (function_expression)]))
  (#match? @_wrapper "^(React[.])?(memo|forwardRef|useCallback)$")) @function
(assignment_expression
  left: [(identifier) (member_expression)] @name
  right: [(arrow_function) (function_expression) (generator_function)]) @function
(pair key: (_) @name value: [(arrow_function) (function_expression) (generator_function)]) @method
(export_statement
  "default" @name
  value: [(arrow_function) (function_expression) (generator_function)]) @function

(class_declaration name: (_) @name) @class
(variable_declarator name: (identifier) @name value: (class)) @class
(assignment_expression left: [(identifier) (member_expression)] @name right: (class)) @class
(export_statement "default" @name value: (class)) @class

(variable_declarator name: (identifier) @name value: (object)) @members
(pair key: (_) @name value: (object)) @members

(decorator) @attribute
(comment) @comment
