ALTER TABLE pulls ADD COLUMN title TEXT;
-- The pull request's page in Notion, and a digest of what it was last given.
ALTER TABLE pulls ADD COLUMN notion_page TEXT;
ALTER TABLE pulls ADD COLUMN notion_digest TEXT;

-- 1 while everyone who asked for this review wants it held as a draft.
ALTER TABLE tasks ADD COLUMN held BIGINT NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN requested_by TEXT;
-- That of its report, kept here so that lists and charts need not read the reports.
ALTER TABLE tasks ADD COLUMN outcome TEXT;
UPDATE tasks SET outcome = reports.outcome FROM reports WHERE reports.review_id = tasks.id;
-- The review whose document this task amends or copies.
ALTER TABLE tasks ADD COLUMN about_id BIGINT REFERENCES tasks;
CREATE INDEX tasks_about ON tasks (about_id, id) WHERE about_id IS NOT NULL;
CREATE INDEX runs_of_pull ON tasks (repo_id, pull_number, id) WHERE kind IN ('review', 'fix', 'cross-review', 'amend');
CREATE INDEX tasks_by_age ON tasks (created_at) WHERE kind IN ('review', 'fix', 'cross-review', 'amend', 'question');

-- 1 until a person posts it. `event` and `posted_by` are that person's choice and name.
ALTER TABLE reports ADD COLUMN draft BIGINT NOT NULL DEFAULT 0;
ALTER TABLE reports ADD COLUMN event TEXT;
ALTER TABLE reports ADD COLUMN posted_by TEXT;

-- How many findings a ledger has, and how many of them are fixed.
ALTER TABLE ledgers ADD COLUMN findings BIGINT;
ALTER TABLE ledgers ADD COLUMN fixed BIGINT;
ALTER TABLE ledgers ADD COLUMN updated_at BIGINT;
CREATE INDEX ledgers_by_age ON ledgers (updated_at, repo_id, pull_number, findings, fixed);

-- People's edits to a review's wording. Each holds all of them so far, and rows are only ever added.
CREATE TABLE revisions (
    review_id BIGINT NOT NULL REFERENCES tasks,
    number    BIGINT NOT NULL,
    author    TEXT NOT NULL,
    -- The instruction, if a model made it.
    amendment TEXT,
    edits     TEXT NOT NULL,
    made_at   BIGINT NOT NULL,
    PRIMARY KEY (review_id, number)
);

-- Numbered within each task, because PostgreSQL commits global ids out of order.
CREATE TABLE events (
    task_id BIGINT NOT NULL REFERENCES tasks,
    number  BIGINT NOT NULL,
    json    TEXT NOT NULL,
    PRIMARY KEY (task_id, number)
);

CREATE TABLE sessions (
    -- A digest of the cookie.
    id         TEXT PRIMARY KEY,
    -- Who it is, encrypted with the cookie, which is stored nowhere.
    sealed     TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
