(function_definition name: (_) @name) @function
(assignment left: [(identifier) (attribute)] @name right: (lambda)) @function

(class_definition name: (_) @name) @class
(type_alias_statement left: (_) @name) @type

(decorator) @attribute
(comment) @comment
