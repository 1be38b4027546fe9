-- What `tribunal evolve` last proposed for each repository.
CREATE TABLE proposals (
    repo_id BIGINT PRIMARY KEY REFERENCES repositories,
    json    TEXT NOT NULL,
    made_at BIGINT NOT NULL
);
