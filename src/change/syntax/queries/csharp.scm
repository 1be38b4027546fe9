(method_declaration name: (_) @name) @method
(constructor_declaration name: (_) @name) @method
(destructor_declaration "~" @name name: (_) @name) @method
(operator_declaration "operator" @name operator: _ @name) @method
(conversion_operator_declaration "operator" @name type: (_) @name) @method
(indexer_declaration "this" @name) @method
(property_declaration name: (_) @name value: (arrow_expression_clause)) @method
(property_declaration name: (_) @name accessors: (accessor_list (accessor_declaration body: (_)))) @method
(event_declaration name: (_) @name) @method
(local_function_statement name: (_) @name) @function
(variable_declarator name: (_) @name [(lambda_expression) (anonymous_method_expression)]) @function

(class_declaration name: (_) @name) @class
(record_declaration name: (_) @name) @class
(struct_declaration name: (_) @name) @type
(union_declaration name: (_) @name) @type
(interface_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @type
(delegate_declaration name: (_) @name) @type

[(comment) (documentation_comment)] @comment
