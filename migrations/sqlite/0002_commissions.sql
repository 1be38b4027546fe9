-- What a fix or cross-review task was asked to do, and what has come of it so far.
CREATE TABLE commissions (
    task_id BIGINT PRIMARY KEY REFERENCES tasks,
    request TEXT NOT NULL,
    report  TEXT
);

CREATE UNIQUE INDEX commissions_active ON tasks (repo_id, pull_number, kind)
    WHERE state IN ('queued', 'running') AND kind IN ('fix', 'cross-review');
