-- Changes to 5.sql, in format 5's shapes: pull request 1 has an open check run and a queued task of each kind with a
-- payload. The first command of task 21 has taken effect.

UPDATE checks SET shown = 'running', run_id = NULL WHERE review_id = 1;
UPDATE tasks SET state = 'queued', finished_at = NULL, created_at = 4102444800000, due_at = 0 WHERE id IN (2, 4, 5);
UPDATE tasks SET created_at = 4102444800000 WHERE id = 1;

INSERT INTO tasks (id, kind, repo_id, pull_number, head, base_branch, due_at, created_at, about_id) VALUES
    (21, 'command', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', 0, 4102444800000, NULL),
    (22, 'question', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', 0, 4102444800000, NULL),
    (23, 'fix', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', 0, 4102444800000, NULL),
    (24, 'cross-review', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', 0, 4102444800000, NULL),
    (25, 'amend', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', 0, 4102444800000, 1);

INSERT INTO orders (task_id, repo_id, pull_number, key, author, nth, json, received_at) VALUES
    (21, 5000000001, 1, 'conversation 21', 'maintainer', 1, '{"author":"maintainer","source":{"conversation":{"comment":21}},"commands":["pause","config"],"writtenAt":1}', 1),
    (22, 5000000001, 1, 'question 22', 'maintainer', 0, '{"author":"maintainer","source":{"conversation":{"comment":22}},"commands":[{"ask":"Why \"}],\"writtenAt\": here?"}],"writtenAt":1}', 1);

INSERT INTO steps (work, key, value) VALUES ('command:21', 'act 0', '"Done"');

INSERT INTO commissions (task_id, request) VALUES
    (23, '{"by":"the operator","source":null,"work":{"fix":{"ids":["280abe"],"severity":null}}}'),
    (24, '{"by":"maintainer","source":"check","work":{"crossReview":"openai"}}'),
    (25, '{"by":"maintainer","source":{"conversation":{"comment":25}},"work":{"amend":{"review":1,"parts":["nothing"],"instruction":"Be brief \u0000 é"}}}');
