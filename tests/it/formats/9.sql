-- What format 9's binary stored, with the tests' stand-ins: a pull request whose blocker was dismissed and remembered,
-- and a note. Of the transcript, only the verifier's steps are here.

INSERT INTO repositories (id, installation_id, name, access, seen_at, scan_at, backlog_before) VALUES
    (5000000001, 4321, 'acme/shop', 'active', 1798757883400, NULL, 0);

INSERT INTO pulls (repo_id, number, version, updated_at, previous_head, default_branch, head, base_branch, ready, moved_at, paused_by, predates_install, title, notion_page, notion_digest, author_head, other_pusher, author, open_draft, search_text, last_event_at, check_head, check_state, check_conclusion, check_title, open_findings) VALUES
    (5000000001, 1, 2, 1798757882000, NULL, 'main', '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', 1, 1798757882000, NULL, 0, 'Look up users by name', NULL, NULL, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', NULL, 'author', 0, 'look up users by name author', 1798757882592, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'passed', 'success', 'Passed: no open findings; 1 critical issue dismissed', 0);

INSERT INTO tasks (id, kind, state, repo_id, pull_number, head, base_branch, review_id, delivery_id, depth, retries, epoch, attempts, due_at, reason, spent_tokens, spent_micro_usd, created_at, started_at, finished_at, held, requested_by, outcome, used_tokens, used_nano_usd, unpriced_calls, estimated_calls, payload, dedup_key, order_key, woken, listed, calls_model, exempt) VALUES
    (1, 'review', 'succeeded', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', NULL, 'bee7764f-c4e6-0588-6c37-48a68d6bafff', 'changes', 0, 1, 1, 1798757887602, NULL, 23848, 15228, 1798757882593, 1798757882602, 1798757883070, 0, NULL, 'blocked', 23848, 15222400, 0, 0, NULL, NULL, NULL, 0, 1, 1, 0),
    (2, 'check', 'succeeded', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', NULL, NULL, NULL, 0, 1, 1, 1798757887605, NULL, 0, 0, 1798757882594, 1798757882605, 1798757882652, 0, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, 1, 0, 0, 0),
    (4, 'publish', 'succeeded', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', 1, 'bee7764f-c4e6-0588-6c37-48a68d6bafff', NULL, 0, 1, 1, 1798757888083, NULL, 0, 0, 1798757883071, 1798757883083, 1798757883148, 0, NULL, NULL, 0, 0, 0, 0, '{"review":1}', NULL, NULL, 0, 0, 0, 0),
    (5, 'check', 'succeeded', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', NULL, NULL, NULL, 0, 1, 1, 1798757888089, NULL, 0, 0, 1798757883072, 1798757883089, 1798757883111, 0, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, 0, 0, 0, 0),
    (6, 'check', 'succeeded', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', NULL, NULL, NULL, 0, 1, 1, 1798757888156, NULL, 0, 0, 1798757883150, 1798757883156, 1798757883192, 0, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, 0, 0, 0, 0),
    (7, 'command', 'succeeded', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', NULL, 'cc6ac307-c02e-f719-e168-de6e3f7af6d0', NULL, 0, 1, 1, 1798757888230, NULL, 0, 0, 1798757883213, 1798757883230, 1798757883326, 0, NULL, NULL, 0, 0, 0, 0, '{"author":"maintainer","source":{"conversation":{"comment":5000000007}},"commands":[{"dismiss":"280abe Only staff reach it"}],"writtenAt":1798757885000,"text":"/tribunal dismiss 280abe Only staff reach it"}', NULL, NULL, 0, 0, 0, 0),
    (8, 'review', 'succeeded', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', NULL, NULL, NULL, 0, 0, 0, 1798757883262, 'A finding was dismissed.', 0, 0, 1798757883262, NULL, 1798757883268, 0, NULL, 'passed', 0, 0, 0, 0, NULL, NULL, NULL, 0, 1, 1, 0),
    (9, 'publish', 'succeeded', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', 8, NULL, NULL, 0, 1, 1, 1798757888286, NULL, 0, 0, 1798757883268, 1798757883286, 1798757883325, 0, NULL, NULL, 0, 0, 0, 0, '{"review":8}', NULL, NULL, 0, 0, 0, 0),
    (10, 'check', 'succeeded', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', NULL, NULL, NULL, 0, 1, 1, 1798757888278, NULL, 0, 0, 1798757883269, 1798757883278, 1798757883349, 0, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, 1, 0, 0, 0),
    (12, 'command', 'succeeded', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', NULL, 'd2b34d83-d7b6-07d2-9d49-2be39e26a3b7', NULL, 0, 1, 1, 1798757888385, NULL, 0, 0, 1798757883377, 1798757883385, 1798757883412, 0, NULL, NULL, 0, 0, 0, 0, '{"author":"maintainer","source":{"conversation":{"comment":5000000012}},"commands":[{"remember":"Names are validated in the router"}],"writtenAt":1798757887000,"text":"/tribunal remember Names are validated in the router"}', NULL, NULL, 0, 0, 0, 0);

INSERT INTO deliveries (id, task_id, received_at) VALUES
    ('bee7764f-c4e6-0588-6c37-48a68d6bafff', 1, 1798757882593),
    ('cc6ac307-c02e-f719-e168-de6e3f7af6d0', 7, 1798757883215),
    ('d2b34d83-d7b6-07d2-9d49-2be39e26a3b7', 12, 1798757883377);

INSERT INTO reports (review_id, marker, is_final, outcome, conclusion, retry_at, json, draft, event, posted_by) VALUES
    (1, '1-8e14b66dad03bc4b', 0, 'blocked', 'failure', NULL, '{"schemaVersion":1,"outcome":"blocked","recommendation":"request_changes","riskScore":0.5,"gate":{"mode":"blocking","blockOn":"critical","maxRisk":null,"approve":false,"onIncomplete":"block","authorMayDismiss":false,"withdrawOnEvidence":false},"base":"fd9cc0dda8e1d95017d78ab046703c2798b63465","head":"78b7abbed3ca663067b9ce75088e559e7ecfcf3f","strategy":"standard","reason":"7 changed lines in 1 file: under 2000 lines and at most 10 files","depth":"standard","depthReason":"the change holds code","summary":null,"lookFirst":[],"reverts":null,"skipped":null,"waiting":null,"overridden":null,"coverage":{"total":2,"covered":2,"carried":0,"missed":[]},"manifest":[{"id":"M1","path":"shop/app.py","symbol":null,"kind":"file","status":"modified","group":"code","lines":2,"patchId":"e70315e448d730954fb66a4797c5a39011e91e351099334399601ec1402abd69"},{"id":"M2","path":"shop/app.py","symbol":"find_user","kind":"function","status":"added","group":"code","lines":5,"patchId":"759eb82bf1ab715b79cc8d999bead9b8a0de8c35388992de090ac6b79b3de762"}],"excluded":[],"summarised":[],"steeringFiles":[],"findings":[{"id":"280abe","path":"shop/app.py","side":"new","startLine":17,"endLine":17,"symbol":"find_user","quote":"    rows = query(f\"SELECT id, email FROM users WHERE name = ''{name}''\")","touchesChange":true,"anchor":{"startLine":17,"endLine":17},"severity":"critical","category":"defect","title":"SQL injection in the user lookup","body":"`name` comes straight from the query string and is formatted into the statement, so `?name='' OR ''1''=''1` returns every user''s email. Pass it as a parameter, as `products` does.","standing":"confirmed","preExisting":false,"verification":"Reading the code leaves the finding confirmed.","fix":null,"foundBy":["code-reviewer"]}],"excerpts":[{"finding":"280abe","startLine":13,"code":"\n@app.get(\"/users\")\ndef find_user():\n    name = request.args[\"name\"]\n    rows = query(f\"SELECT id, email FROM users WHERE name = ''{name}''\")\n    return jsonify(rows)"}],"fixed":[],"dismissed":[],"rejected":[],"suspicions":[],"strengths":[],"gaps":[],"retryAt":null,"notices":[],"usage":{"calls":8,"inputTokens":2256,"cacheReadTokens":18704,"cacheWriteTokens":2672,"outputTokens":216,"costUsd":0.0152224,"estimatedCalls":0},"stages":[{"stage":"pre-audit","model":"claude-sonnet-5-5","calls":1,"inputTokens":378,"cacheReadTokens":0,"cacheWriteTokens":2672,"outputTokens":13,"costUsd":0.007566,"estimatedCalls":0,"seconds":0.024860037},{"stage":"agents","model":"claude-sonnet-5-5","calls":6,"inputTokens":1738,"cacheReadTokens":16032,"cacheWriteTokens":0,"outputTokens":173,"costUsd":0.0068092,"estimatedCalls":0,"seconds":0.204430895},{"stage":"verifier","model":"claude-sonnet-5-5","calls":1,"inputTokens":140,"cacheReadTokens":2672,"cacheWriteTokens":0,"outputTokens":30,"costUsd":0.0008472,"estimatedCalls":0,"seconds":0.034924046}],"roles":[{"role":"pre-audit","calls":1,"inputTokens":378,"cacheReadTokens":0,"cacheWriteTokens":2672,"outputTokens":13,"costUsd":0.007566,"estimatedCalls":0},{"role":"code-reviewer","calls":1,"inputTokens":413,"cacheReadTokens":2672,"cacheWriteTokens":0,"outputTokens":108,"costUsd":0.0021732,"estimatedCalls":0},{"role":"code-simplifier","calls":1,"inputTokens":243,"cacheReadTokens":2672,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0008832,"estimatedCalls":0},{"role":"comment-analyzer","calls":1,"inputTokens":243,"cacheReadTokens":2672,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0008832,"estimatedCalls":0},{"role":"pr-test-analyzer","calls":1,"inputTokens":284,"cacheReadTokens":2672,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0009652,"estimatedCalls":0},{"role":"silent-failure-hunter","calls":1,"inputTokens":274,"cacheReadTokens":2672,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0009452,"estimatedCalls":0},{"role":"type-design-analyzer","calls":1,"inputTokens":281,"cacheReadTokens":2672,"cacheWriteTokens":0,"outputTokens":13,"costUsd":0.0009592,"estimatedCalls":0},{"role":"verifier","calls":1,"inputTokens":140,"cacheReadTokens":2672,"cacheWriteTokens":0,"outputTokens":30,"costUsd":0.0008472,"estimatedCalls":0}],"seconds":0.317495817}', 0, NULL, NULL),
    (8, '8-52a67b081344f5de', 1, 'passed', 'success', NULL, '{"schemaVersion":1,"outcome":"passed","recommendation":"approve","riskScore":null,"gate":{"mode":"blocking","blockOn":"critical","maxRisk":null,"approve":false,"onIncomplete":"block","authorMayDismiss":false,"withdrawOnEvidence":false},"base":"fd9cc0dda8e1d95017d78ab046703c2798b63465","head":"78b7abbed3ca663067b9ce75088e559e7ecfcf3f","strategy":"standard","reason":"7 changed lines in 1 file: under 2000 lines and at most 10 files","depth":"standard","depthReason":"the change holds code","summary":null,"lookFirst":[],"reverts":null,"skipped":null,"waiting":null,"overridden":null,"coverage":{"total":2,"covered":2,"carried":0,"missed":[]},"manifest":[{"id":"M1","path":"shop/app.py","symbol":null,"kind":"file","status":"modified","group":"code","lines":2,"patchId":"e70315e448d730954fb66a4797c5a39011e91e351099334399601ec1402abd69"},{"id":"M2","path":"shop/app.py","symbol":"find_user","kind":"function","status":"added","group":"code","lines":5,"patchId":"759eb82bf1ab715b79cc8d999bead9b8a0de8c35388992de090ac6b79b3de762"}],"excluded":[],"summarised":[],"steeringFiles":[],"findings":[],"excerpts":[{"finding":"280abe","startLine":13,"code":"\n@app.get(\"/users\")\ndef find_user():\n    name = request.args[\"name\"]\n    rows = query(f\"SELECT id, email FROM users WHERE name = ''{name}''\")\n    return jsonify(rows)"}],"fixed":[],"dismissed":[{"id":"280abe","path":"shop/app.py","side":"new","startLine":17,"endLine":17,"symbol":"find_user","quote":"    rows = query(f\"SELECT id, email FROM users WHERE name = ''{name}''\")","touchesChange":true,"anchor":{"startLine":17,"endLine":17},"severity":"critical","category":"defect","title":"SQL injection in the user lookup","body":"`name` comes straight from the query string and is formatted into the statement, so `?name='' OR ''1''=''1` returns every user''s email. Pass it as a parameter, as `products` does.","standing":"confirmed","preExisting":false,"verification":"Reading the code leaves the finding confirmed.","fix":null,"foundBy":["code-reviewer"],"decision":{"by":"maintainer","at":1798757883259,"reason":"Only staff reach it"}}],"rejected":[],"suspicions":[],"strengths":[],"gaps":[],"retryAt":null,"notices":[],"usage":{"calls":0,"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0,"costUsd":0.0,"estimatedCalls":0},"stages":[],"roles":[],"seconds":0.317495817}', 0, NULL, NULL);

INSERT INTO ledgers (repo_id, pull_number, json, findings, fixed, updated_at) VALUES
    (5000000001, 1, '{"covered":["759eb82bf1ab715b79cc8d999bead9b8a0de8c35388992de090ac6b79b3de762","e70315e448d730954fb66a4797c5a39011e91e351099334399601ec1402abd69"],"items":[{"path":"shop/app.py","renamedFrom":null,"symbol":null,"patchId":"e70315e448d730954fb66a4797c5a39011e91e351099334399601ec1402abd69","edits":[],"code":"af5570f5a1810b7af78caf4bc70a660f0df51e42baf91d4de5b2328de0e83dfc","depth":"standard"},{"path":"shop/app.py","renamedFrom":null,"symbol":"find_user","patchId":"759eb82bf1ab715b79cc8d999bead9b8a0de8c35388992de090ac6b79b3de762","edits":[809469048,1727499449,2842881622,3615785941,4205556052],"code":"5fc44b934372912a3d329ff20b532cce341c6010d65b93cc5d2626ec5dc4a948","depth":"standard"}],"head":"78b7abbed3ca663067b9ce75088e559e7ecfcf3f","base":"fd9cc0dda8e1d95017d78ab046703c2798b63465","unreviewedChanges":"","integrationOwed":false,"entries":[{"finding":{"id":"280abe","path":"shop/app.py","side":"new","startLine":17,"endLine":17,"symbol":"find_user","quote":"    rows = query(f\"SELECT id, email FROM users WHERE name = ''{name}''\")","touchesChange":true,"anchor":{"startLine":17,"endLine":17},"severity":"critical","category":"defect","title":"SQL injection in the user lookup","body":"`name` comes straight from the query string and is formatted into the statement, so `?name='' OR ''1''=''1` returns every user''s email. Pass it as a parameter, as `products` does.","standing":"confirmed","preExisting":false,"verification":"Reading the code leaves the finding confirmed.","fix":null,"foundBy":["code-reviewer"]},"state":"open","checked":"d0b5c64f4b300d48ff29430f7cf13d2dc2621a9ae10381a9f0e078b0f8cbef16","rewritten":false,"base":"fd9cc0dda8e1d95017d78ab046703c2798b63465","causeReverted":false,"preExistingInRevert":false,"otherTitles":[],"code":{"definition":"6b3fb19ebedd64942524cec1e3af9dd0054f5c7a2af40ab4abcee7799abdf999","first":20,"last":25}}],"baselines":{"d0b5c64f4b300d48ff29430f7cf13d2dc2621a9ae10381a9f0e078b0f8cbef16":[47137055,524273980,601408611,798152919,950241329,1108612050,1399674469,2229025016,2928115906,3048646917,3650741204,3695796166,3990338071]},"summary":null,"lookFirst":[],"comparedMemory":null}', 1, 0, 1798757883065);

INSERT INTO decisions (id, kind, repo_id, pull_number, head, base_branch, finding, quote, severity, author, reason, made_at, patch_id) VALUES
    (1, 'dismissal', 5000000001, 1, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 'main', '280abe', '"    rows = query(f\"SELECT id, email FROM users WHERE name = ''{name}''\")"', 'critical', 'maintainer', 'Only staff reach it', 1798757883259, NULL);

INSERT INTO memories (id, repo_id, pull_number, dismissed, author, reason, made_at) VALUES
    (1, 5000000001, 1, '{"finding":{"id":"280abe","path":"shop/app.py","side":"new","startLine":17,"endLine":17,"symbol":"find_user","quote":"    rows = query(f\"SELECT id, email FROM users WHERE name = ''{name}''\")","touchesChange":true,"anchor":{"startLine":17,"endLine":17},"severity":"critical","category":"defect","title":"SQL injection in the user lookup","body":"`name` comes straight from the query string and is formatted into the statement, so `?name='' OR ''1''=''1` returns every user''s email. Pass it as a parameter, as `products` does.","standing":"confirmed","preExisting":false,"verification":"Reading the code leaves the finding confirmed.","fix":null,"foundBy":["code-reviewer"]},"otherTitles":[],"code":{"definition":"6b3fb19ebedd64942524cec1e3af9dd0054f5c7a2af40ab4abcee7799abdf999","first":20,"last":25}}', 'maintainer', 'Only staff reach it', 1798757883268),
    (2, 5000000001, 1, NULL, 'maintainer', 'Names are validated in the router', 1798757883401);

INSERT INTO command_batches (task_id, repo_id, pull_number, key, author, nth, received_at) VALUES
    (7, 5000000001, 1, 'conversation 5000000007', 'maintainer', 1, 1798757883214),
    (12, 5000000001, 1, 'conversation 5000000012', 'maintainer', 2, 1798757883377);

INSERT INTO daily_spend (day, account, tokens, micro_usd) VALUES
    (20818, '5000000001#1', 23848, 15228),
    (20818, '5000000001', 23848, 15228),
    (20818, 'service', 23848, 15228);

INSERT INTO events (task_id, number, json) VALUES
    (1, 1, '{"at":1798757882750,"type":"planned","strategy":"standard","items":2}'),
    (1, 2, '{"at":1798757882758,"type":"started","label":"pre-audit"}'),
    (1, 3, '{"at":1798757882766,"type":"working","label":"pre-audit","activity":"thinking"}'),
    (1, 4, '{"at":1798757882787,"type":"finished","label":"pre-audit"}'),
    (1, 5, '{"at":1798757882791,"type":"started","label":"code-reviewer"}'),
    (1, 6, '{"at":1798757882792,"type":"started","label":"silent-failure-hunter"}'),
    (1, 7, '{"at":1798757882793,"type":"started","label":"pr-test-analyzer"}'),
    (1, 8, '{"at":1798757882794,"type":"started","label":"type-design-analyzer"}'),
    (1, 9, '{"at":1798757882795,"type":"started","label":"comment-analyzer"}'),
    (1, 10, '{"at":1798757882797,"type":"started","label":"code-simplifier"}'),
    (1, 11, '{"at":1798757882816,"type":"working","label":"code-reviewer","activity":"thinking"}'),
    (1, 12, '{"at":1798757882823,"type":"working","label":"silent-failure-hunter","activity":"thinking"}'),
    (1, 13, '{"at":1798757882838,"type":"working","label":"pr-test-analyzer","activity":"thinking"}'),
    (1, 14, '{"at":1798757882864,"type":"working","label":"type-design-analyzer","activity":"thinking"}'),
    (1, 15, '{"at":1798757882884,"type":"finished","label":"code-reviewer"}'),
    (1, 16, '{"at":1798757882934,"type":"finished","label":"silent-failure-hunter"}'),
    (1, 17, '{"at":1798757882937,"type":"working","label":"comment-analyzer","activity":"thinking"}'),
    (1, 18, '{"at":1798757882947,"type":"finished","label":"pr-test-analyzer"}'),
    (1, 19, '{"at":1798757882963,"type":"working","label":"code-simplifier","activity":"thinking"}'),
    (1, 20, '{"at":1798757882971,"type":"finished","label":"type-design-analyzer"}'),
    (1, 21, '{"at":1798757883002,"type":"finished","label":"comment-analyzer"}'),
    (1, 22, '{"at":1798757883012,"type":"finished","label":"code-simplifier"}'),
    (1, 23, '{"at":1798757883020,"type":"started","label":"verifier shop/app.py:17 SQL injection in the user lookup"}'),
    (1, 24, '{"at":1798757883031,"type":"working","label":"verifier shop/app.py:17 SQL injection in the user lookup","activity":"thinking"}'),
    (1, 25, '{"at":1798757883058,"type":"finished","label":"verifier shop/app.py:17 SQL injection in the user lookup"}');

INSERT INTO task_usage (task_id, stage, model, role, calls, input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, nano_usd, unpriced_calls, estimated_calls) VALUES
    (1, 'pre-audit', 'claude-sonnet-5-5', 'pre-audit', 1, 378, 0, 2672, 13, 7566000, 0, 0),
    (1, 'agents', 'claude-sonnet-5-5', 'code-reviewer', 1, 413, 2672, 0, 108, 2173200, 0, 0),
    (1, 'agents', 'claude-sonnet-5-5', 'silent-failure-hunter', 1, 274, 2672, 0, 13, 945200, 0, 0),
    (1, 'agents', 'claude-sonnet-5-5', 'pr-test-analyzer', 1, 284, 2672, 0, 13, 965200, 0, 0),
    (1, 'agents', 'claude-sonnet-5-5', 'type-design-analyzer', 1, 281, 2672, 0, 13, 959200, 0, 0),
    (1, 'agents', 'claude-sonnet-5-5', 'comment-analyzer', 1, 243, 2672, 0, 13, 883200, 0, 0),
    (1, 'agents', 'claude-sonnet-5-5', 'code-simplifier', 1, 243, 2672, 0, 13, 883200, 0, 0),
    (1, 'verifier', 'claude-sonnet-5-5', 'verifier', 1, 140, 2672, 0, 30, 847200, 0, 0);

INSERT INTO commits (repo_id, head, pull_number, base_branch, generation, synced_generation, changed_at, retry_at, recheck_at, run_id, open_run) VALUES
    (5000000001, '78b7abbed3ca663067b9ce75088e559e7ecfcf3f', 1, 'main', 6, 6, 1798757883325, 0, NULL, 5000000009, NULL);

INSERT INTO task_results (task_id, json) VALUES
    (4, '{"notes":[]}'),
    (9, '{"notes":[]}');

INSERT INTO transcript_steps (task_id, number, conversation, agent, model, kind, tool, digest, usage) VALUES
    (1, 37, -3613925909517973274, 'verifier shop/app.py:17 SQL injection in the user lookup', 'claude-sonnet-5-5', 'briefing', NULL, 'dd481842477457e0c7b7d1c27a3e9d6aa6cc7292d182bd421e7489e16ede86dc', NULL),
    (1, 38, -3613925909517973274, 'verifier shop/app.py:17 SQL injection in the user lookup', 'claude-sonnet-5-5', 'prompt', NULL, 'a20ecefc00caffdb83206aa332c56510622d2d16d68c0de62bdf52e6add4723d', NULL),
    (1, 39, -3613925909517973274, 'verifier shop/app.py:17 SQL injection in the user lookup', 'claude-sonnet-5-5', 'reply', NULL, 'af5570f5a1810b7af78caf4bc70a660f0df51e42baf91d4de5b2328de0e83dfc', '{"calls":1,"inputTokens":140,"cacheReadTokens":2672,"cacheWriteTokens":0,"outputTokens":30,"costUsd":0.0008472,"estimatedCalls":0}'),
    (1, 40, -3613925909517973274, 'verifier shop/app.py:17 SQL injection in the user lookup', 'claude-sonnet-5-5', 'tool-call', 'submit_verdict', '8f534fd89f739005fcd550a944f338d33c9fd57e410f810028153d99f83d95df', NULL);

INSERT INTO transcript_texts (task_id, digest, content) VALUES
    (1, 'dd481842477457e0c7b7d1c27a3e9d6aa6cc7292d182bd421e7489e16ede86dc', '# Briefing

## The author''s description

<data c245e22fa7182d06>
| Look up users by name
| 
| Support staff need to find a customer''s account from their name.
</data c245e22fa7182d06>

## Manifest

The checklist for this diff, in the diff''s order. A line with only a path stands for that file''s changes outside any listed definition.

<data 97c93a8d278d1348>
[M1] shop/app.py
[M2] shop/app.py :: find_user
</data 97c93a8d278d1348>

## Diff

<data 96509dcfd92baf33>
diff --git a/shop/app.py b/shop/app.py
@@ -9,3 +9,10 @@
9  def products():
10      category = request.args.get("category", "all")
11      return jsonify(query("SELECT id, name FROM products WHERE category = ?", (category,)))
12 +
13 +
14 +@app.get("/users")
15 +def find_user():
16 +    name = request.args["name"]
17 +    rows = query(f"SELECT id, email FROM users WHERE name = ''{name}''")
18 +    return jsonify(rows)
</data 96509dcfd92baf33>

## The code around the change, as it now stands

<data 89ce6d90c5c638d2>
=== shop/app.py, whole
1 from flask import Flask, jsonify, request
3 from shop.db import query
5 app = Flask(__name__)
8 @app.get("/products")
[lines 9-18 are in the diff]
</data 89ce6d90c5c638d2>'),
    (1, 'af5570f5a1810b7af78caf4bc70a660f0df51e42baf91d4de5b2328de0e83dfc', ''),
    (1, 'a20ecefc00caffdb83206aa332c56510622d2d16d68c0de62bdf52e6add4723d', 'Role: verifier

Try to refute this claim. Be strict.

<data 49d4742d722fdff6>
Title: SQL injection in the user lookup
Severity: critical
Where: shop/app.py, lines 17, which the change adds or edits
Code:
|     rows = query(f"SELECT id, email FROM users WHERE name = ''{name}''")
Claim:
| `name` comes straight from the query string and is formatted into the statement, so `?name='' OR ''1''=''1` returns every user''s email. Pass it as a parameter, as `products` does.
</data 49d4742d722fdff6>

Use a tool only for what is still open. Call `submit_verdict`.'),
    (1, '8f534fd89f739005fcd550a944f338d33c9fd57e410f810028153d99f83d95df', '{
  "verdict": "confirmed",
  "severity": "critical",
  "reason": "Reading the code leaves the finding confirmed."
}');
