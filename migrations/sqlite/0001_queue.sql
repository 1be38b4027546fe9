-- Times are milliseconds since 1970 by the database's clock.

CREATE TABLE repositories (
    id              BIGINT PRIMARY KEY,
    installation_id BIGINT NOT NULL,
    name            TEXT NOT NULL,
    -- `active`, `suspended` or `removed`.
    access          TEXT NOT NULL DEFAULT 'active',
    -- When GitHub last named it to us.
    seen_at         BIGINT NOT NULL,
    -- When its open pull requests are next compared with ours; null if no such survey is due.
    survey_at       BIGINT,
    -- Pull requests from before this were open before the App was installed. Zero after the first survey.
    backlog_before  BIGINT
);

CREATE INDEX repositories_to_survey ON repositories (survey_at) WHERE survey_at IS NOT NULL;

-- Whoever adds or ends a pull request's tasks locks its row first.
CREATE TABLE pulls (
    repo_id        BIGINT NOT NULL REFERENCES repositories,
    number         BIGINT NOT NULL,
    -- Raised by all news of the pull request, so that an answer from GitHub can be known to be overtaken.
    version        BIGINT NOT NULL,
    -- The newest `updated_at` of any event, by GitHub's clock.
    updated_at     BIGINT,
    -- The head that the last push replaced.
    left_head      TEXT,
    -- The repository's, at the time of the last event.
    default_branch TEXT,
    -- How it stands as far as we know. `ready` is 1 if it is open and not a draft.
    head           TEXT,
    base_branch    TEXT,
    ready          BIGINT NOT NULL DEFAULT 0,
    -- When the head or the base branch last changed, at the latest, by GitHub's clock.
    moved_at       BIGINT,
    paused_by      TEXT,
    -- 1 if it was open before the App was installed, and nobody has asked for a review.
    unasked        BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (repo_id, number)
);

CREATE INDEX pulls_ready ON pulls (repo_id, head) WHERE ready = 1;

CREATE TABLE tasks (
    id              INTEGER PRIMARY KEY AUTOINCREMENT,
    kind            TEXT NOT NULL,
    state           TEXT NOT NULL DEFAULT 'queued',
    repo_id         BIGINT NOT NULL,
    pull_number     BIGINT NOT NULL,
    head            TEXT NOT NULL,
    base_branch     TEXT NOT NULL,
    -- The review whose check run or report this task takes to GitHub.
    review_id       BIGINT REFERENCES tasks,
    delivery_id     TEXT,
    -- `changes` or `full`, once a review has been asked for or cleared to go ahead.
    depth           TEXT,
    -- How many stopped reviews of this change went before it.
    retries         BIGINT NOT NULL DEFAULT 0,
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
    WHERE state IN ('queued', 'running') AND kind IN ('review', 'publish', 'reconcile');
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
    review_id  BIGINT PRIMARY KEY REFERENCES tasks,
    -- Names the review that is posted from it.
    marker     TEXT NOT NULL,
    -- 1 if another event for the same change is no reason to review again.
    stands     BIGINT NOT NULL,
    outcome    TEXT NOT NULL,
    conclusion TEXT NOT NULL,
    -- When a review that an outage or the day's budget stopped is tried again.
    retry_at   BIGINT,
    json       TEXT NOT NULL
);

CREATE INDEX reports_to_retry ON reports (retry_at) WHERE retry_at IS NOT NULL;

CREATE TABLE ledgers (
    repo_id     BIGINT NOT NULL,
    pull_number BIGINT NOT NULL,
    json        TEXT NOT NULL,
    PRIMARY KEY (repo_id, pull_number),
    FOREIGN KEY (repo_id, pull_number) REFERENCES pulls
);

-- The record of dismissals and overrides. Rows are only ever added.
CREATE TABLE decisions (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    kind        TEXT NOT NULL,
    repo_id     BIGINT NOT NULL,
    pull_number BIGINT NOT NULL,
    head        TEXT NOT NULL,
    base_branch TEXT NOT NULL,
    -- For a dismissal: the finding's id, and its code and severity at the time.
    finding     TEXT,
    quote       TEXT,
    severity    TEXT,
    author      TEXT NOT NULL,
    reason      TEXT NOT NULL,
    made_at     BIGINT NOT NULL,
    FOREIGN KEY (repo_id, pull_number) REFERENCES pulls
);

CREATE INDEX decisions_of_pull ON decisions (repo_id, pull_number, kind, id);

-- The commands of one comment or click.
CREATE TABLE orders (
    task_id     BIGINT PRIMARY KEY REFERENCES tasks,
    repo_id     BIGINT NOT NULL,
    pull_number BIGINT NOT NULL,
    -- Names the comment, so that it is obeyed once under whichever delivery it comes.
    key         TEXT NOT NULL,
    author      TEXT NOT NULL,
    -- Its place among its author's recent orders.
    nth         BIGINT NOT NULL,
    -- How many reviews and questions it started.
    paid        BIGINT NOT NULL DEFAULT 0,
    json        TEXT NOT NULL,
    received_at BIGINT NOT NULL,
    UNIQUE (repo_id, pull_number, key)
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
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    task_id   BIGINT NOT NULL REFERENCES tasks,
    day       BIGINT NOT NULL,
    tokens    BIGINT NOT NULL,
    micro_usd BIGINT NOT NULL
);
