(init_declarator declarator: (identifier) @name value: (lambda_expression)) @function

(class_specifier name: (_) @name body: (_)) @class
(alias_declaration name: (_) @name) @type
(concept_definition name: (_) @name) @type

(namespace_definition name: (_) @name) @namespace

(template_declaration "template" @attribute parameters: (_) @attribute)
(template_declaration (requires_clause) @attribute)
