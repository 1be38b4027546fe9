-- When each repository last had a task of each kind claimed, so that they take turns.
CREATE TABLE turns (
    kind            TEXT NOT NULL,
    repo_id         BIGINT NOT NULL,
    installation_id BIGINT NOT NULL,
    taken_at        BIGINT NOT NULL,
    PRIMARY KEY (kind, repo_id)
);

CREATE INDEX turns_of_installation ON turns (kind, installation_id, taken_at);

-- What each installation has used of its writes to GitHub, over all processes.
CREATE TABLE allowances (
    installation_id BIGINT PRIMARY KEY,
    json            TEXT NOT NULL
);

-- One row, which is written to see whether the database takes writes.
CREATE TABLE probe (written_at BIGINT NOT NULL);
INSERT INTO probe VALUES (0);

-- Null for a step that an earlier release saved.
ALTER TABLE steps ADD COLUMN saved_at BIGINT;
