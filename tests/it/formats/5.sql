-- What format 5's binary stored, with the tests' stand-ins: a blocked pull request with an edit, a cross-review and
-- proposals, and an overridden one.

INSERT INTO repositories (id, installation_id, name, access, seen_at, survey_at, backlog_before) VALUES
    (5000000001, 4321, 'acme/shop', 'active', 1798217101118, NULL, 0);

INSERT INTO pulls (repo_id, number, version, updated_at, left_head, default_branch, head, base_branch, ready, moved_at, paused_by, unasked, title, notion_page, notion_digest) VALUES
    (5000000001, 1, 3, 1798217099000, NULL, 'main', '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', 1, 1798217099000, NULL, 0, 'Look up users by name', NULL, NULL),
    (5000000001, 2, 4, 1798217103000, NULL, 'main', 'b34e3496e0fb2df7a43bc1cee236b78aa2ec0431', 'main', 1, 1798217103000, NULL, 0, 'Add a health check', NULL, NULL);

INSERT INTO tasks (id, kind, state, repo_id, pull_number, head, base_branch, review_id, delivery_id, depth, retries, epoch, attempts, due_at, reason, spent_tokens, spent_micro_usd, created_at, started_at, finished_at, held, requested_by, outcome, about_id) VALUES
    (1, 'review', 'succeeded', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', NULL, '1aaa2407-7962-3cea-5bd3-6156169a658d', 'changes', 0, 1, 1, 1798217104658, NULL, 21621, 21017, 1798217099641, 1798217099658, 1798217100054, 0, NULL, 'blocked', NULL),
    (2, 'check', 'succeeded', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', 1, '1aaa2407-7962-3cea-5bd3-6156169a658d', NULL, 0, 1, 1, 1798217104668, NULL, 0, 0, 1798217099642, 1798217099668, 1798217099748, 0, NULL, NULL, NULL),
    (4, 'publish', 'succeeded', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', 1, '1aaa2407-7962-3cea-5bd3-6156169a658d', NULL, 0, 1, 1, 1798217105069, NULL, 0, 0, 1798217100055, 1798217100069, 1798217100127, 0, NULL, NULL, NULL),
    (5, 'reword', 'succeeded', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', NULL, NULL, NULL, 0, 1, 1, 1798217105168, NULL, 0, 0, 1798217100155, 1798217100168, 1798217100191, 0, NULL, NULL, 1),
    (6, 'command', 'succeeded', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', NULL, '9a19dd58-3f42-a4e7-53f4-0e65e64dfed2', NULL, 0, 1, 1, 1798217105215, NULL, 0, 0, 1798217100201, 1798217100215, 1798217100284, 0, NULL, NULL, NULL),
    (7, 'cross-review', 'succeeded', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', NULL, '9a19dd58-3f42-a4e7-53f4-0e65e64dfed2', NULL, 0, 1, 1, 1798217105296, NULL, 1060, 2760, 1798217100279, 1798217100296, 1798217100471, 0, 'maintainer', 'passed', NULL),
    (8, 'review', 'succeeded', 5000000001, 2, 'b34e3496e0fb2df7a43bc1cee236b78aa2ec0431', 'main', NULL, '09255da4-9661-ab00-1139-97e7becb31a1', 'changes', 0, 1, 1, 1798217105546, NULL, 17984, 8697, 1798217100537, 1798217100546, 1798217100845, 0, NULL, 'passed', NULL),
    (9, 'check', 'succeeded', 5000000001, 2, 'b34e3496e0fb2df7a43bc1cee236b78aa2ec0431', 'main', 8, '09255da4-9661-ab00-1139-97e7becb31a1', NULL, 0, 1, 1, 1798217105553, NULL, 0, 0, 1798217100538, 1798217100553, 1798217100617, 0, NULL, NULL, NULL),
    (11, 'publish', 'succeeded', 5000000001, 2, 'b34e3496e0fb2df7a43bc1cee236b78aa2ec0431', 'main', 8, '09255da4-9661-ab00-1139-97e7becb31a1', NULL, 0, 1, 1, 1798217105855, NULL, 0, 0, 1798217100845, 1798217100855, 1798217100906, 0, NULL, NULL, NULL),
    (12, 'command', 'succeeded', 5000000001, 2, 'b34e3496e0fb2df7a43bc1cee236b78aa2ec0431', 'main', NULL, 'd13471d0-8505-c7db-8667-2a5a1887c646', NULL, 0, 1, 1, 1798217105930, NULL, 0, 0, 1798217100919, 1798217100930, 1798217101025, 0, NULL, NULL, NULL),
    (13, 'review', 'succeeded', 5000000001, 2, 'b34e3496e0fb2df7a43bc1cee236b78aa2ec0431', 'main', NULL, NULL, NULL, 0, 0, 0, 1798217101001, 'A maintainer waived the review.', 0, 0, 1798217101001, NULL, 1798217101005, 0, NULL, 'overridden', NULL),
    (14, 'check', 'succeeded', 5000000001, 2, 'b34e3496e0fb2df7a43bc1cee236b78aa2ec0431', 'main', 13, NULL, NULL, 0, 1, 1, 1798217106018, NULL, 0, 0, 1798217101002, 1798217101018, 1798217101028, 0, NULL, NULL, NULL),
    (15, 'publish', 'succeeded', 5000000001, 2, 'b34e3496e0fb2df7a43bc1cee236b78aa2ec0431', 'main', 13, NULL, NULL, 0, 1, 1, 1798217106041, NULL, 0, 0, 1798217101005, 1798217101041, 1798217101078, 0, NULL, NULL, NULL),
    (16, 'review', 'succeeded', 5000000001, 2, 'b34e3496e0fb2df7a43bc1cee236b78aa2ec0431', 'main', NULL, NULL, 'changes', 0, 1, 1, 1798217106110, NULL, 0, 0, 1798217101098, 1798217101110, 1798217101262, 1, 'the operator', 'overridden', NULL),
    (17, 'check', 'succeeded', 5000000001, 2, 'b34e3496e0fb2df7a43bc1cee236b78aa2ec0431', 'main', 16, NULL, NULL, 0, 1, 1, 1798217106113, NULL, 0, 0, 1798217101098, 1798217101113, 1798217101185, 0, NULL, NULL, NULL),
    (19, 'publish', 'succeeded', 5000000001, 2, 'b34e3496e0fb2df7a43bc1cee236b78aa2ec0431', 'main', 16, NULL, NULL, 0, 1, 1, 1798217106275, NULL, 0, 0, 1798217101263, 1798217101275, 1798217101301, 0, NULL, NULL, NULL);

INSERT INTO deliveries (id, task_id, received_at) VALUES
    ('1aaa2407-7962-3cea-5bd3-6156169a658d', 1, 1798217099643),
    ('9a19dd58-3f42-a4e7-53f4-0e65e64dfed2', 6, 1798217100203),
    ('09255da4-9661-ab00-1139-97e7becb31a1', 8, 1798217100538),
    ('d13471d0-8505-c7db-8667-2a5a1887c646', 12, 1798217100919);

INSERT INTO checks (review_id, external_id, run_id, wanted, shown, reason, revisit_at) VALUES
    (1, '1-ea8d7ba170832e86', 5000000003, 'published', 'ended', '', 0),
    (8, '8-b4c4878ef6cc6664', 5000000010, 'published', 'ended', '', 0),
    (13, '13-ca95dc2e9c13814f', 5000000015, 'published', 'ended', '', 0),
    (16, '16-894dca9d9c96fbc4', 5000000016, 'published', 'ended', '', 0);

INSERT INTO reports (review_id, marker, stands, outcome, conclusion, retry_at, json, draft, event, posted_by) VALUES
    (1, '1-ea8d7ba170832e86', 1, 'blocked', 'failure', NULL, '{"schemaVersion":1,"outcome":"blocked","recommendation":"request_changes","riskScore":0.5,"gate":{"mode":"blocking","blockOn":"critical","maxRisk":null,"approve":false,"onIncomplete":"block"},"base":"fd9cc0dda8e1d95017d78ab046703c2798b63465","head":"78b7abbed3ca663067b9ce75088e559e7ecfcf3f","strategy":"standard","reason":"7 changed lines in 1 file: under 2000 lines and at most 10 files","skipped":null,"waiting":null,"overridden":null,"coverage":{"total":2,"covered":2,"carried":0,"missed":[]},"manifest":[{"id":"M1","path":"shop/app.py","symbol":null,"kind":"file","status":"modified","group":"code","lines":2,"patchId":"e70315e448d730954fb66a4797c5a39011e91e351099334399601ec1402abd69"},{"id":"M2","path":"shop/app.py","symbol":"find_user","kind":"function","status":"added","group":"code","lines":5,"patchId":"759eb82bf1ab715b79cc8d999bead9b8a0de8c35388992de090ac6b79b3de762"}],"excluded":[],"steeringFiles":[],"findings":[{"id":"280abe","path":"shop/app.py","side":"new","startLine":17,"endLine":17,"symbol":"find_user","quote":"    rows = query(f\"SELECT id, email FROM users WHERE name = ''{name}''\")","touchesChange":true,"anchor":{"startLine":17,"endLine":17},"severity":"critical","title":"SQL injection in the user lookup","body":"`name` comes straight from the query string and is formatted into the statement, so `?name='' OR ''1''=''1` returns every user''s email. Pass it as a parameter, as `products` does.","standing":"confirmed","preExisting":false,"verification":"Reading the code leaves the finding confirmed.","fix":null,"foundBy":["code-reviewer"]}],"fixed":[],"dismissed":[],"rejected":[],"suspicions":[],"strengths":[],"gaps":[],"notices":[],"usage":{"calls":8,"inputTokens":5123,"cacheReadTokens":13956,"cacheWriteTokens":2326,"outputTokens":216,"costUsd":0.021012199999999998},"stages":[{"stage":"pre-audit","model":"claude-sonnet-5-5","calls":1,"inputTokens":502,"cacheReadTokens":0,"cacheWriteTokens":2326,"outputTokens":13,"costUsd":0.006949,"seconds":0.026662597},{"stage":"agents","model":"claude-sonnet-5-5","calls":6,"inputTokens":1802,"cacheReadTokens":13956,"cacheWriteTokens":0,"outputTokens":173,"costUsd":0.008125199999999999,"seconds":0.095930482},{"stage":"verifier","model":"gpt-6.1-sol","calls":1,"inputTokens":2819,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":30,"costUsd":0.005938,"seconds":0.018928019}],"roles":[{"role":"pre-audit","calls":1,"inputTokens":502,"cacheReadTokens":0,"cacheWriteTokens":2326,"outputTokens":13,"costUsd":0.006949},{"role":"code-reviewer","calls":1,"inputTokens":327,"cacheReadTokens":2326,"cacheWriteTokens":0,"outputTokens":108,"costUsd":0.0021991999999999997},{"role":"code-simplifier","calls":1,"inputTokens":264,"cacheReadTokens":2326,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0011232},{"role":"comment-analyzer","calls":1,"inputTokens":276,"cacheReadTokens":2326,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0011472000000000001},{"role":"pr-test-analyzer","calls":1,"inputTokens":313,"cacheReadTokens":2326,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0012212},{"role":"silent-failure-hunter","calls":1,"inputTokens":307,"cacheReadTokens":2326,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0012092000000000001},{"role":"type-design-analyzer","calls":1,"inputTokens":315,"cacheReadTokens":2326,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0012252},{"role":"verifier","calls":1,"inputTokens":2819,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":30,"costUsd":0.005938}],"seconds":0.171325645}', 0, NULL, NULL),
    (8, '8-b4c4878ef6cc6664', 1, 'passed', 'success', NULL, '{"schemaVersion":1,"outcome":"passed","recommendation":"approve","riskScore":null,"gate":{"mode":"blocking","blockOn":"critical","maxRisk":null,"approve":false,"onIncomplete":"block"},"base":"fd9cc0dda8e1d95017d78ab046703c2798b63465","head":"b34e3496e0fb2df7a43bc1cee236b78aa2ec0431","strategy":"standard","reason":"6 changed lines in 1 file: under 2000 lines and at most 10 files","skipped":null,"waiting":null,"overridden":null,"coverage":{"total":2,"covered":2,"carried":0,"missed":[]},"manifest":[{"id":"M1","path":"shop/health.py","symbol":null,"kind":"file","status":"added","group":"code","lines":3,"patchId":"f5ad1331a2a3b05698747b651c501a2b746310c74b90a7db77a340ef8139e586"},{"id":"M2","path":"shop/health.py","symbol":"health","kind":"function","status":"added","group":"code","lines":3,"patchId":"8a7e76f29f8823c4b1b7719c1c6c9668af37f30d539d71fda1da52750a5d5b8a"}],"excluded":[],"steeringFiles":[],"findings":[],"fixed":[],"dismissed":[],"rejected":[],"suspicions":[],"strengths":[],"gaps":[],"notices":[],"usage":{"calls":7,"inputTokens":2136,"cacheReadTokens":15601,"cacheWriteTokens":156,"outputTokens":91,"costUsd":0.0086922},"stages":[{"stage":"pre-audit","model":"claude-sonnet-5-5","calls":1,"inputTokens":334,"cacheReadTokens":2095,"cacheWriteTokens":156,"outputTokens":13,"costUsd":0.001607,"seconds":0.023835885},{"stage":"agents","model":"claude-sonnet-5-5","calls":6,"inputTokens":1802,"cacheReadTokens":13506,"cacheWriteTokens":0,"outputTokens":78,"costUsd":0.0070852,"seconds":0.110033039}],"roles":[{"role":"pre-audit","calls":1,"inputTokens":334,"cacheReadTokens":2095,"cacheWriteTokens":156,"outputTokens":13,"costUsd":0.001607},{"role":"code-reviewer","calls":1,"inputTokens":327,"cacheReadTokens":2251,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0012342},{"role":"code-simplifier","calls":1,"inputTokens":264,"cacheReadTokens":2251,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0011082},{"role":"comment-analyzer","calls":1,"inputTokens":276,"cacheReadTokens":2251,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0011322},{"role":"pr-test-analyzer","calls":1,"inputTokens":313,"cacheReadTokens":2251,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0012062},{"role":"silent-failure-hunter","calls":1,"inputTokens":307,"cacheReadTokens":2251,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0011942},{"role":"type-design-analyzer","calls":1,"inputTokens":315,"cacheReadTokens":2251,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0012102}],"seconds":0.154449977}', 0, NULL, NULL),
    (13, '13-ca95dc2e9c13814f', 1, 'overridden', 'success', NULL, '{"schemaVersion":1,"outcome":"overridden","recommendation":"needs_discussion","riskScore":null,"gate":{"mode":"blocking","blockOn":"critical","maxRisk":null,"approve":false,"onIncomplete":"block"},"base":"fd9cc0dda8e1d95017d78ab046703c2798b63465","head":"b34e3496e0fb2df7a43bc1cee236b78aa2ec0431","strategy":"standard","reason":"6 changed lines in 1 file: under 2000 lines and at most 10 files","skipped":null,"waiting":null,"overridden":{"by":"maintainer","at":1798217101000,"reason":"Wanted for the release"},"coverage":{"total":2,"covered":2,"carried":0,"missed":[]},"manifest":[{"id":"M1","path":"shop/health.py","symbol":null,"kind":"file","status":"added","group":"code","lines":3,"patchId":"f5ad1331a2a3b05698747b651c501a2b746310c74b90a7db77a340ef8139e586"},{"id":"M2","path":"shop/health.py","symbol":"health","kind":"function","status":"added","group":"code","lines":3,"patchId":"8a7e76f29f8823c4b1b7719c1c6c9668af37f30d539d71fda1da52750a5d5b8a"}],"excluded":[],"steeringFiles":[],"findings":[],"fixed":[],"dismissed":[],"rejected":[],"suspicions":[],"strengths":[],"gaps":[],"notices":[],"usage":{"calls":7,"inputTokens":2136,"cacheReadTokens":15601,"cacheWriteTokens":156,"outputTokens":91,"costUsd":0.0086922},"stages":[{"stage":"pre-audit","model":"claude-sonnet-5-5","calls":1,"inputTokens":334,"cacheReadTokens":2095,"cacheWriteTokens":156,"outputTokens":13,"costUsd":0.001607,"seconds":0.023835885},{"stage":"agents","model":"claude-sonnet-5-5","calls":6,"inputTokens":1802,"cacheReadTokens":13506,"cacheWriteTokens":0,"outputTokens":78,"costUsd":0.0070852,"seconds":0.110033039}],"roles":[{"role":"pre-audit","calls":1,"inputTokens":334,"cacheReadTokens":2095,"cacheWriteTokens":156,"outputTokens":13,"costUsd":0.001607},{"role":"code-reviewer","calls":1,"inputTokens":327,"cacheReadTokens":2251,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0012342},{"role":"code-simplifier","calls":1,"inputTokens":264,"cacheReadTokens":2251,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0011082},{"role":"comment-analyzer","calls":1,"inputTokens":276,"cacheReadTokens":2251,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0011322},{"role":"pr-test-analyzer","calls":1,"inputTokens":313,"cacheReadTokens":2251,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0012062},{"role":"silent-failure-hunter","calls":1,"inputTokens":307,"cacheReadTokens":2251,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0011942},{"role":"type-design-analyzer","calls":1,"inputTokens":315,"cacheReadTokens":2251,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0012102}],"seconds":0.154449977}', 0, NULL, NULL),
    (16, '16-894dca9d9c96fbc4', 1, 'overridden', 'success', NULL, '{"schemaVersion":1,"outcome":"overridden","recommendation":"needs_discussion","riskScore":null,"gate":{"mode":"blocking","blockOn":"critical","maxRisk":null,"approve":false,"onIncomplete":"block"},"base":"fd9cc0dda8e1d95017d78ab046703c2798b63465","head":"b34e3496e0fb2df7a43bc1cee236b78aa2ec0431","strategy":"standard","reason":"every item was reviewed before, with the same patch","skipped":null,"waiting":null,"overridden":{"by":"maintainer","at":1798217101000,"reason":"Wanted for the release"},"coverage":{"total":2,"covered":2,"carried":2,"missed":[]},"manifest":[{"id":"M1","path":"shop/health.py","symbol":null,"kind":"file","status":"added","group":"code","lines":3,"patchId":"f5ad1331a2a3b05698747b651c501a2b746310c74b90a7db77a340ef8139e586"},{"id":"M2","path":"shop/health.py","symbol":"health","kind":"function","status":"added","group":"code","lines":3,"patchId":"8a7e76f29f8823c4b1b7719c1c6c9668af37f30d539d71fda1da52750a5d5b8a"}],"excluded":[],"steeringFiles":[],"findings":[],"fixed":[],"dismissed":[],"rejected":[],"suspicions":[],"strengths":[],"gaps":[],"notices":[],"usage":{"calls":0,"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0,"costUsd":0.0},"stages":[],"roles":[],"seconds":0.013642195}', 0, NULL, NULL);

INSERT INTO ledgers (repo_id, pull_number, json, findings, fixed, updated_at) VALUES
    (5000000001, 1, '{"covered":["759eb82bf1ab715b79cc8d999bead9b8a0de8c35388992de090ac6b79b3de762","e70315e448d730954fb66a4797c5a39011e91e351099334399601ec1402abd69"],"integrationOwed":false,"entries":[{"finding":{"id":"280abe","path":"shop/app.py","side":"new","startLine":17,"endLine":17,"symbol":"find_user","quote":"    rows = query(f\"SELECT id, email FROM users WHERE name = ''{name}''\")","touchesChange":true,"anchor":{"startLine":17,"endLine":17},"severity":"critical","title":"SQL injection in the user lookup","body":"`name` comes straight from the query string and is formatted into the statement, so `?name='' OR ''1''=''1` returns every user''s email. Pass it as a parameter, as `products` does.","standing":"confirmed","preExisting":false,"verification":"Reading the code leaves the finding confirmed.","fix":null,"foundBy":["code-reviewer"]},"state":"open","checked":"d0b5c64f4b300d48ff29430f7cf13d2dc2621a9ae10381a9f0e078b0f8cbef16","rewritten":false}],"baselines":{"d0b5c64f4b300d48ff29430f7cf13d2dc2621a9ae10381a9f0e078b0f8cbef16":[47137055,601408611,2928115906,3048646917,3650741204,3695796166,3990338071]}}', 1, 0, 1798217100051),
    (5000000001, 2, '{"covered":["8a7e76f29f8823c4b1b7719c1c6c9668af37f30d539d71fda1da52750a5d5b8a","f5ad1331a2a3b05698747b651c501a2b746310c74b90a7db77a340ef8139e586"],"integrationOwed":false,"entries":[],"baselines":{}}', 0, 0, 1798217101259);

INSERT INTO decisions (id, kind, repo_id, pull_number, head, base_branch, finding, quote, severity, author, reason, made_at) VALUES
    (1, 'override', 5000000001, 2, 'b34e3496e0fb2df7a43bc1cee236b78aa2ec0431', 'main', NULL, NULL, NULL, 'maintainer', 'Wanted for the release', 1798217101000);

INSERT INTO orders (task_id, repo_id, pull_number, key, author, nth, paid, json, received_at) VALUES
    (6, 5000000001, 1, 'conversation 5000000006', 'maintainer', 1, 1, '{"author":"maintainer","source":{"conversation":{"comment":5000000006}},"commands":[{"start":{"crossReview":null}}],"writtenAt":1798217102000}', 1798217100202),
    (12, 5000000001, 2, 'conversation 5000000012', 'maintainer', 1, 0, '{"author":"maintainer","source":{"conversation":{"comment":5000000012}},"commands":[{"override":"Wanted for the release"}],"writtenAt":1798217104000}', 1798217100919);

INSERT INTO daily_spend (day, account, tokens, micro_usd) VALUES
    (20812, '5000000001', 40665, 32474),
    (20812, 'service', 40665, 32474);

INSERT INTO commissions (task_id, request, report) VALUES
    (7, '{"by":"maintainer","source":{"conversation":{"comment":5000000006}},"work":{"crossReview":null}}', '{"schemaVersion":1,"outcome":"passed","head":"78b7abbed3ca663067b9ce75088e559e7ecfcf3f","gates":[],"implementer":[],"reviewer":{"model":"claude-sonnet-5-5","family":"anthropic"},"blocking":[],"nonBlocking":[],"suggestions":[],"dropped":[],"obstacle":null,"notices":["No CI has reported on this commit.","No issue is linked, so the contract is the description alone."],"usage":{"calls":1,"inputTokens":50,"cacheReadTokens":0,"cacheWriteTokens":992,"outputTokens":18,"costUsd":0.00276},"stages":[{"stage":"cross-reviewer","model":"claude-sonnet-5-5","calls":1,"inputTokens":50,"cacheReadTokens":0,"cacheWriteTokens":992,"outputTokens":18,"costUsd":0.00276,"seconds":0.017509113}]}');

INSERT INTO revisions (review_id, number, author, amendment, edits, made_at) VALUES
    (1, 1, 'the operator', NULL, '{"findings":{"280abe":{"title":"Bind the name","body":null,"omitted":null}},"strengths":null,"recommendation":null}', 1798217100154);

INSERT INTO events (task_id, number, json) VALUES
    (1, 1, '{"at":1798217099891,"type":"planned","strategy":"standard","items":2}'),
    (1, 2, '{"at":1798217099895,"type":"started","label":"pre-audit"}'),
    (1, 3, '{"at":1798217099902,"type":"working","label":"pre-audit","activity":"thinking"}'),
    (1, 4, '{"at":1798217099923,"type":"finished","label":"pre-audit"}'),
    (1, 5, '{"at":1798217099924,"type":"started","label":"code-reviewer"}'),
    (1, 6, '{"at":1798217099925,"type":"started","label":"silent-failure-hunter"}'),
    (1, 7, '{"at":1798217099925,"type":"started","label":"pr-test-analyzer"}'),
    (1, 8, '{"at":1798217099926,"type":"started","label":"type-design-analyzer"}'),
    (1, 9, '{"at":1798217099927,"type":"started","label":"comment-analyzer"}'),
    (1, 10, '{"at":1798217099927,"type":"started","label":"code-simplifier"}'),
    (1, 11, '{"at":1798217099935,"type":"working","label":"code-reviewer","activity":"thinking"}'),
    (1, 12, '{"at":1798217099945,"type":"working","label":"silent-failure-hunter","activity":"thinking"}'),
    (1, 13, '{"at":1798217099955,"type":"working","label":"pr-test-analyzer","activity":"thinking"}'),
    (1, 14, '{"at":1798217099973,"type":"working","label":"type-design-analyzer","activity":"thinking"}'),
    (1, 15, '{"at":1798217099981,"type":"finished","label":"code-reviewer"}'),
    (1, 16, '{"at":1798217099988,"type":"working","label":"comment-analyzer","activity":"thinking"}'),
    (1, 17, '{"at":1798217099995,"type":"finished","label":"silent-failure-hunter"}'),
    (1, 18, '{"at":1798217099995,"type":"finished","label":"pr-test-analyzer"}'),
    (1, 19, '{"at":1798217099999,"type":"working","label":"code-simplifier","activity":"thinking"}'),
    (1, 20, '{"at":1798217100007,"type":"finished","label":"type-design-analyzer"}'),
    (1, 21, '{"at":1798217100022,"type":"finished","label":"comment-analyzer"}'),
    (1, 22, '{"at":1798217100024,"type":"finished","label":"code-simplifier"}'),
    (1, 23, '{"at":1798217100027,"type":"started","label":"verifier shop/app.py:17 SQL injection in the user lookup"}'),
    (1, 24, '{"at":1798217100031,"type":"working","label":"verifier shop/app.py:17 SQL injection in the user lookup","activity":"thinking"}'),
    (1, 25, '{"at":1798217100046,"type":"finished","label":"verifier shop/app.py:17 SQL injection in the user lookup"}'),
    (7, 1, '{"at":1798217100436,"type":"started","label":"cross-reviewer"}'),
    (7, 2, '{"at":1798217100441,"type":"working","label":"cross-reviewer","activity":"thinking"}'),
    (7, 3, '{"at":1798217100455,"type":"finished","label":"cross-reviewer"}'),
    (8, 1, '{"at":1798217100696,"type":"planned","strategy":"standard","items":2}'),
    (8, 2, '{"at":1798217100699,"type":"started","label":"pre-audit"}'),
    (8, 3, '{"at":1798217100704,"type":"working","label":"pre-audit","activity":"thinking"}'),
    (8, 4, '{"at":1798217100724,"type":"finished","label":"pre-audit"}'),
    (8, 5, '{"at":1798217100725,"type":"started","label":"code-reviewer"}'),
    (8, 6, '{"at":1798217100726,"type":"started","label":"silent-failure-hunter"}'),
    (8, 7, '{"at":1798217100727,"type":"started","label":"pr-test-analyzer"}'),
    (8, 8, '{"at":1798217100727,"type":"started","label":"type-design-analyzer"}'),
    (8, 9, '{"at":1798217100728,"type":"started","label":"comment-analyzer"}'),
    (8, 10, '{"at":1798217100729,"type":"started","label":"code-simplifier"}'),
    (8, 11, '{"at":1798217100737,"type":"working","label":"code-reviewer","activity":"thinking"}'),
    (8, 12, '{"at":1798217100747,"type":"working","label":"silent-failure-hunter","activity":"thinking"}'),
    (8, 13, '{"at":1798217100760,"type":"working","label":"pr-test-analyzer","activity":"thinking"}'),
    (8, 14, '{"at":1798217100786,"type":"working","label":"type-design-analyzer","activity":"thinking"}'),
    (8, 15, '{"at":1798217100792,"type":"finished","label":"code-reviewer"}'),
    (8, 16, '{"at":1798217100804,"type":"working","label":"code-simplifier","activity":"thinking"}'),
    (8, 17, '{"at":1798217100811,"type":"finished","label":"silent-failure-hunter"}'),
    (8, 18, '{"at":1798217100818,"type":"finished","label":"pr-test-analyzer"}'),
    (8, 19, '{"at":1798217100820,"type":"working","label":"comment-analyzer","activity":"thinking"}'),
    (8, 20, '{"at":1798217100828,"type":"finished","label":"type-design-analyzer"}'),
    (8, 21, '{"at":1798217100834,"type":"finished","label":"code-simplifier"}'),
    (8, 22, '{"at":1798217100839,"type":"finished","label":"comment-analyzer"}'),
    (16, 1, '{"at":1798217101255,"type":"planned","strategy":"standard","items":0}');

INSERT INTO proposals (repo_id, json, made_at) VALUES
    (5000000001, '[{"number":1,"kind":"add-agent","title":"Add a security dimension","reason":"An injection was found.","evidence":["The role code-reviewer ran in 1 review and cost $0.00. It raised 1 finding: 1 alone, 0 fixed, 0 dismissed."],"confidence":0.5,"narrows":false,"diff":"--- /dev/null\n+++ b/.github/tribunal.toml\n@@ -0,0 +1,10 @@\n+[review]\n+agents = [\n+    \"code-reviewer\",\n+    \"silent-failure-hunter\",\n+    \"pr-test-analyzer\",\n+    \"type-design-analyzer\",\n+    \"comment-analyzer\",\n+    \"code-simplifier\",\n+    \"security\",\n+]\n","figures":null}]', 1798217101587);

INSERT INTO turns (kind, repo_id, installation_id, taken_at) VALUES
    ('review', 5000000001, 4321, 1798217101110),
    ('check', 5000000001, 4321, 1798217101115),
    ('publish', 5000000001, 4321, 1798217101276),
    ('reword', 5000000001, 4321, 1798217100170),
    ('command', 5000000001, 4321, 1798217100931),
    ('cross-review', 5000000001, 4321, 1798217100297);

INSERT INTO allowances (installation_id, json) VALUES
    (4321, '{"fullAt":1798217101294,"created":{"29970284":1,"29970285":11}}');
