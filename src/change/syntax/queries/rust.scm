(function_item name: (_) @name) @function
(function_signature_item name: (_) @name) @function
(macro_definition name: (_) @name) @function
(let_declaration pattern: (identifier) @name value: (closure_expression)) @function

(struct_item name: (_) @name) @type
(enum_item name: (_) @name) @type
(union_item name: (_) @name) @type
(trait_item name: (_) @name) @type
(type_item name: (_) @name) @type

(impl_item type: (_) @name) @members
(mod_item name: (_) @name body: (_)) @namespace

(attribute_item) @attribute
[(line_comment !inner) (block_comment !inner)] @comment
