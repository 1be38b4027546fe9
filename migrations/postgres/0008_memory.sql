-- What a repository's later reviews are told: dismissals, and maintainers' notes.
CREATE TABLE memories (
    id          BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    repo_id     BIGINT NOT NULL REFERENCES repositories,
    pull_number BIGINT NOT NULL,
    -- The dismissed finding, as JSON. NULL for a note.
    dismissed   TEXT,
    author      TEXT NOT NULL,
    reason      TEXT NOT NULL,
    made_at     BIGINT NOT NULL
);

CREATE INDEX memories_of_repository ON memories (repo_id, id);

-- The patch that an override waived, or on which a second verifier upheld a finding.
ALTER TABLE decisions ADD COLUMN patch_id TEXT;

-- The latest head that webhooks show to have come from the pull request's author alone.
ALTER TABLE pulls ADD COLUMN author_head TEXT;
-- Someone else who has pushed to the pull request, or changed its base.
ALTER TABLE pulls ADD COLUMN other_pusher TEXT;
