-- Which process polls GitHub and searches for missed webhooks. It has exactly one row.
CREATE TABLE poller (
    holder     BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

INSERT INTO poller (holder, expires_at) VALUES (0, 0);

-- Polling ignores the comments from before this time. Null if the repository has not been polled for comments.
ALTER TABLE repositories ADD COLUMN comments_since BIGINT;

CREATE INDEX repositories_of_installation ON repositories (installation_id);
