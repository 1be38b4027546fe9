-- Times are milliseconds since 1970 by the database's clock.

CREATE TABLE repositories (
    id              BIGINT PRIMARY KEY,
    installation_id BIGINT NOT NULL,
    name            TEXT NOT NULL
);

-- Whoever adds or ends a pull request's tasks locks its row first.
CREATE TABLE pulls (
    repo_id    BIGINT NOT NULL REFERENCES repositories,
    number     BIGINT NOT NULL,
    -- Raised by all news of the pull request, so that an answer from GitHub can be known to be overtaken.
    version    BIGINT NOT NULL,
    -- The newest `updated_at` of any event, by GitHub's clock.
    updated_at BIGINT,
    -- The head that the last push replaced.
    left_head  TEXT,
    PRIMARY KEY (repo_id, number)
);

CREATE TABLE tasks (
    id              BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind            TEXT NOT NULL,
    state           TEXT NOT NULL DEFAULT 'queued',
    repo_id         BIGINT NOT NULL,
    pull_number     BIGINT NOT NULL,
    head            TEXT NOT NULL,
    base_branch     TEXT NOT NULL,
    -- The review whose check run or report this task takes to GitHub.
    review_id       BIGINT REFERENCES tasks,
    delivery_id     TEXT,
    epoch           BIGINT NOT NULL DEFAULT 0,
    attempts        BIGINT NOT NULL DEFAULT 0,
    -- When it may be claimed: the end of its wait if queued, and of its lease if running.
    due_at          BIGINT NOT NULL,
    -- Why it waits, or why it ended as it did.
    reason          TEXT,
    -- Over all attempts, open reservations included.
    spent_tokens    BIGINT NOT NULL DEFAULT 0,
    spent_micro_usd BIGINT NOT NULL DEFAULT 0,
    created_at      BIGINT NOT NULL,
    started_at      BIGINT,
    finished_at     BIGINT,
    FOREIGN KEY (repo_id, pull_number) REFERENCES pulls
);

CREATE UNIQUE INDEX tasks_active ON tasks (repo_id, pull_number, kind)
    WHERE state IN ('queued', 'running') AND kind <> 'check';
CREATE UNIQUE INDEX tasks_active_for_review ON tasks (review_id, kind)
    WHERE state IN ('queued', 'running') AND review_id IS NOT NULL;
CREATE INDEX tasks_due ON tasks (kind, due_at, id) WHERE state IN ('queued', 'running');
CREATE INDEX tasks_of_commit ON tasks (repo_id, head, id);
CREATE INDEX reviews_of_pull ON tasks (repo_id, pull_number, id) WHERE kind = 'review';

CREATE TABLE deliveries (
    id          TEXT PRIMARY KEY,
    task_id     BIGINT REFERENCES tasks,
    received_at BIGINT NOT NULL
);

-- Each review's check run: what it should show, and what it is known to show.
CREATE TABLE checks (
    review_id   BIGINT PRIMARY KEY REFERENCES tasks,
    external_id TEXT NOT NULL,
    run_id      BIGINT,
    wanted      TEXT NOT NULL DEFAULT 'queued',
    shown       TEXT NOT NULL DEFAULT 'nothing',
    reason      TEXT NOT NULL DEFAULT '',
    -- Upkeep leaves the run alone until then.
    revisit_at  BIGINT NOT NULL DEFAULT 0
);

CREATE INDEX checks_open ON checks (revisit_at) WHERE shown <> 'ended';

CREATE TABLE reports (
    review_id BIGINT PRIMARY KEY REFERENCES tasks,
    -- Names the review that is posted from it. A report that is used again keeps its marker.
    marker    TEXT NOT NULL,
    complete  BIGINT NOT NULL,
    json      TEXT NOT NULL
);

-- Filed under the work rather than the task, so that a later task on the same work carries on from them.
CREATE TABLE steps (
    work  TEXT NOT NULL,
    key   TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (work, key)
);

-- Running totals for each UTC day, open reservations included. An account is a repository's id, or `service`.
CREATE TABLE daily_spend (
    day       BIGINT NOT NULL,
    account   TEXT NOT NULL,
    tokens    BIGINT NOT NULL,
    micro_usd BIGINT NOT NULL,
    PRIMARY KEY (day, account)
);

-- Model calls that have not been settled.
CREATE TABLE reservations (
    id        BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    task_id   BIGINT NOT NULL REFERENCES tasks,
    day       BIGINT NOT NULL,
    tokens    BIGINT NOT NULL,
    micro_usd BIGINT NOT NULL
);
