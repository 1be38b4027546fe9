(method name: (_) @name) @function
(singleton_method name: (_) @name) @method
(assignment left: (_) @name right: (lambda)) @function
(assignment
  left: (_) @name
  right: (call !receiver method: (identifier) @_maker block: (_))
  (#any-of? @_maker "lambda" "proc")) @function
(call
  method: (identifier) @_maker
  arguments: (argument_list . (simple_symbol) @name)
  block: (_)
  (#eq? @_maker "define_method")) @method

(class name: (_) @name) @class
(module name: (_) @name) @class

(comment) @comment
