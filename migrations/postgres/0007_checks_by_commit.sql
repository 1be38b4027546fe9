-- A check belongs to a commit. It is dirty while `synced_generation` is behind `generation`.
CREATE TABLE commits (
    repo_id           BIGINT NOT NULL,
    head              TEXT NOT NULL,
    -- The pull request whose change last marked it. Its `check` task is filed under that one.
    pull_number       BIGINT NOT NULL,
    base_branch       TEXT NOT NULL,
    generation        BIGINT NOT NULL DEFAULT 1,
    synced_generation BIGINT NOT NULL DEFAULT 0,
    changed_at        BIGINT NOT NULL,
    -- Upkeep does not queue it again before then.
    retry_at          BIGINT NOT NULL DEFAULT 0,
    -- When to sync it once more although it is clean, since a request that failed may take effect late.
    recheck_at        BIGINT,
    -- The check run that was created last.
    run_id            BIGINT,
    -- A cache, as JSON: the unfinished run that the last sync left. It saves the next one from listing the runs.
    open_run          TEXT,
    PRIMARY KEY (repo_id, head)
);

CREATE INDEX commits_dirty ON commits (retry_at) WHERE synced_generation < generation;
CREATE INDEX commits_to_recheck ON commits (recheck_at) WHERE recheck_at IS NOT NULL;

INSERT INTO commits (repo_id, head, pull_number, base_branch, changed_at, run_id)
SELECT repo_id, head, pull_number, base_branch, created_at, run_id
FROM tasks JOIN checks ON checks.review_id = tasks.id
WHERE id IN (SELECT MAX(id) FROM tasks JOIN checks ON checks.review_id = tasks.id
             WHERE shown <> 'ended' GROUP BY repo_id, head);

DROP TABLE checks;

-- Upkeep queues one task for each dirty commit in their place.
UPDATE tasks SET state = 'superseded', finished_at = created_at WHERE kind = 'check' AND state IN ('queued', 'running');

-- The job's payload, as JSON.
ALTER TABLE tasks ADD COLUMN payload TEXT;
-- These two are cleared when the task ends. One task at most has a `dedup_key`; those with one `order_key` run in order.
ALTER TABLE tasks ADD COLUMN dedup_key TEXT;
ALTER TABLE tasks ADD COLUMN order_key TEXT;
-- 1 if it was queued again since it was claimed, so that it must not be postponed.
ALTER TABLE tasks ADD COLUMN woken BIGINT NOT NULL DEFAULT 0;
-- Copied from the job's rules, so that no index has to name a kind.
ALTER TABLE tasks ADD COLUMN listed BIGINT NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN calls_model BIGINT NOT NULL DEFAULT 0;
-- 1 for the review of a pull request into a branch that is not gated.
ALTER TABLE tasks ADD COLUMN exempt BIGINT NOT NULL DEFAULT 0;

DROP INDEX tasks_active;
DROP INDEX tasks_active_for_review;
DROP INDEX commissions_active;
DROP INDEX reviews_of_pull;
DROP INDEX runs_of_pull;
DROP INDEX tasks_by_age;
DROP INDEX tasks_about;

UPDATE tasks SET review_id = about_id WHERE about_id IS NOT NULL;
ALTER TABLE tasks DROP COLUMN about_id;

UPDATE tasks SET calls_model = 1, listed = CASE kind WHEN 'question' THEN 0 ELSE 1 END
WHERE kind IN ('review', 'fix', 'cross-review', 'amend', 'question');
UPDATE tasks SET exempt = 1 WHERE kind = 'review' AND state = 'succeeded' AND outcome IS NULL;

UPDATE tasks SET dedup_key = kind || ':' || repo_id || '#' || pull_number
WHERE state IN ('queued', 'running') AND kind IN ('review', 'publish', 'reconcile', 'fix', 'cross-review');
UPDATE tasks SET dedup_key = kind || ':' || repo_id || '@' || head
WHERE id IN (SELECT MAX(id) FROM tasks WHERE state IN ('queued', 'running') AND kind = 'group' GROUP BY repo_id, head);
UPDATE tasks SET order_key = kind || ':' || repo_id || '#' || pull_number
WHERE state IN ('queued', 'running') AND kind IN ('command', 'reword', 'notion');

CREATE UNIQUE INDEX tasks_by_dedup_key ON tasks (dedup_key) WHERE dedup_key IS NOT NULL;
CREATE INDEX tasks_by_order_key ON tasks (order_key, id) WHERE order_key IS NOT NULL;
CREATE INDEX tasks_of_review ON tasks (review_id, id) WHERE review_id IS NOT NULL;
CREATE INDEX tasks_of_pull ON tasks (repo_id, pull_number, id) WHERE listed = 1;
CREATE INDEX tasks_by_age ON tasks (created_at) WHERE calls_model = 1;

-- Payloads are reshaped as text, since PostgreSQL's JSON types refuse a NUL. No pattern below can occur inside a JSON
-- string, where every quotation mark is escaped.
UPDATE tasks SET payload = '{"review":' || review_id || '}' WHERE kind IN ('publish', 'reword', 'notion');
UPDATE tasks SET payload = orders.json FROM orders WHERE task_id = tasks.id AND kind = 'command';
UPDATE tasks SET payload = REPLACE(REPLACE(orders.json, ',"commands":[{"ask":', ',"text":'), '}],"writtenAt":', ',"writtenAt":')
FROM orders WHERE task_id = tasks.id AND kind = 'question';
UPDATE tasks SET payload = REPLACE(SUBSTR(request, 1, LENGTH(request) - 1), ',"work":{"fix":', ',"selection":')
FROM commissions WHERE task_id = tasks.id AND kind = 'fix';
UPDATE tasks SET payload = REPLACE(SUBSTR(request, 1, LENGTH(request) - 1), ',"work":{"crossReview":', ',"implementer":')
FROM commissions WHERE task_id = tasks.id AND kind = 'cross-review';
UPDATE tasks SET payload = REPLACE(SUBSTR(request, 1, LENGTH(request) - 2), ',"work":{"amend":{', ',')
FROM commissions WHERE task_id = tasks.id AND kind = 'amend';

-- What a task other than a review has produced so far.
CREATE TABLE task_results (
    task_id BIGINT PRIMARY KEY REFERENCES tasks,
    json    TEXT NOT NULL
);

INSERT INTO task_results SELECT task_id, report FROM commissions WHERE report IS NOT NULL;
DROP TABLE commissions;

-- Who started work that calls a model, from a comment, the API or the dashboard.
CREATE TABLE paid_commands (
    repo_id     BIGINT NOT NULL,
    pull_number BIGINT NOT NULL,
    author      TEXT NOT NULL,
    commands    BIGINT NOT NULL,
    given_at    BIGINT NOT NULL
);

CREATE INDEX paid_commands_of_pull ON paid_commands (repo_id, pull_number);

INSERT INTO paid_commands SELECT repo_id, pull_number, author, paid, received_at FROM orders WHERE paid > 0;
DELETE FROM orders WHERE nth = 0;
ALTER TABLE orders DROP COLUMN paid;
ALTER TABLE orders DROP COLUMN json;
ALTER TABLE orders RENAME TO command_batches;

-- A command that has taken effect now saves its reply. One that changed nothing can be executed again.
DELETE FROM steps WHERE work LIKE 'command:%' AND key LIKE 'act %' AND value <> '"Done"';
UPDATE steps SET key = REPLACE(key, 'act ', 'command/'), value = '{"reply":"Accepted."}'
WHERE work LIKE 'command:%' AND key LIKE 'act %';

ALTER TABLE steps RENAME TO checkpoints;
ALTER TABLE allowances RENAME TO write_counts;
ALTER TABLE turns RENAME TO last_claims;
ALTER TABLE reports RENAME COLUMN stands TO is_final;
ALTER TABLE pulls RENAME COLUMN left_head TO previous_head;
ALTER TABLE pulls RENAME COLUMN unasked TO predates_install;
ALTER TABLE repositories RENAME COLUMN survey_at TO scan_at;
