-- What each task used, over all its attempts. Budgets count the worst case of a call that is not settled, in
-- `spent_tokens` and `spent_micro_usd`; these figures count its estimate. Costs leave out calls at an unknown price.
CREATE TABLE task_usage (
    task_id            BIGINT NOT NULL REFERENCES tasks,
    stage              TEXT NOT NULL,
    model              TEXT NOT NULL,
    role               TEXT NOT NULL,
    calls              BIGINT NOT NULL,
    input_tokens       BIGINT NOT NULL,
    cache_read_tokens  BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    output_tokens      BIGINT NOT NULL,
    nano_usd           BIGINT NOT NULL,
    unpriced_calls     BIGINT NOT NULL,
    estimated_calls    BIGINT NOT NULL,
    PRIMARY KEY (task_id, stage, model, role)
);

-- The sums of those rows, which lists and charts read and pruning keeps.
ALTER TABLE tasks ADD COLUMN used_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN used_nano_usd BIGINT NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN unpriced_calls BIGINT NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN estimated_calls BIGINT NOT NULL DEFAULT 0;

-- JSON: who makes the call, and the estimate that stands for it. Null if an earlier release made the reservation.
ALTER TABLE reservations ADD COLUMN estimate TEXT;

UPDATE tasks SET used_tokens = spent_tokens, used_nano_usd = spent_micro_usd * 1000 WHERE spent_tokens > 0;

-- Earlier releases did not count calls at an unknown price, so 1 stands for any number.
UPDATE tasks SET unpriced_calls = 1
WHERE spent_tokens > 0 AND (
    spent_micro_usd = 0
    OR EXISTS (SELECT 1 FROM reports WHERE reports.review_id = tasks.id AND json LIKE '%"costUsd":null%')
    OR EXISTS (SELECT 1 FROM commissions WHERE task_id = tasks.id AND report LIKE '%"costUsd":null%'));

-- Nothing is known of an unsettled call but its worst case, which is taken out.
UPDATE tasks
SET used_tokens = used_tokens - unsettled.tokens,
    used_nano_usd = used_nano_usd - unsettled.micro_usd * 1000,
    estimated_calls = unsettled.calls
FROM (SELECT task_id, COUNT(*) AS calls, SUM(tokens) AS tokens, SUM(micro_usd) AS micro_usd
      FROM reservations GROUP BY task_id) AS unsettled
WHERE unsettled.task_id = tasks.id;

-- An unfinished task's report will be summed from its rows, so what it has used so far needs one.
INSERT INTO task_usage
SELECT id, CASE kind WHEN 'fix' THEN 'fixer' WHEN 'cross-review' THEN 'cross-reviewer' ELSE 'agents' END,
       'unknown', 'unknown', estimated_calls + 1, used_tokens, 0, 0, 0, used_nano_usd, unpriced_calls, estimated_calls
FROM tasks WHERE state IN ('queued', 'running') AND spent_tokens > 0;
