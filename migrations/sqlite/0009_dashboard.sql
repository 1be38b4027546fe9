-- What the list of pull requests shows. `ready` alone says whether one is reviewed.
ALTER TABLE pulls ADD COLUMN author TEXT;
-- 1 if it is open and a draft.
ALTER TABLE pulls ADD COLUMN open_draft BIGINT NOT NULL DEFAULT 0;
-- The title and the author in lower case, since SQLite changes the case of ASCII only.
ALTER TABLE pulls ADD COLUMN search_text TEXT NOT NULL DEFAULT '';
ALTER TABLE pulls ADD COLUMN last_event_at BIGINT NOT NULL DEFAULT 0;
-- A copy of what the check on `check_head` shows. The `check` job keeps it current.
ALTER TABLE pulls ADD COLUMN check_head TEXT;
ALTER TABLE pulls ADD COLUMN check_state TEXT;
ALTER TABLE pulls ADD COLUMN check_conclusion TEXT;
ALTER TABLE pulls ADD COLUMN check_title TEXT;
ALTER TABLE pulls ADD COLUMN open_findings BIGINT NOT NULL DEFAULT 0;

UPDATE pulls SET search_text = LOWER(title) WHERE title IS NOT NULL;

UPDATE pulls
SET check_head = latest.head, check_state = latest.state, check_conclusion = latest.conclusion, last_event_at = latest.created_at
FROM (SELECT repo_id, pull_number, head, created_at, conclusion,
             CASE WHEN state IN ('queued', 'running') THEN state WHEN draft = 1 THEN 'waiting'
                  WHEN tasks.outcome IS NOT NULL THEN tasks.outcome WHEN exempt = 1 THEN 'exempt' ELSE 'cancelled' END AS state
      FROM tasks LEFT JOIN reports ON reports.review_id = tasks.id
      WHERE id IN (SELECT MAX(id) FROM tasks WHERE kind = 'review' GROUP BY repo_id, pull_number, head)) AS latest
WHERE latest.repo_id = pulls.repo_id AND latest.pull_number = pulls.number AND latest.head = pulls.head;

-- Pull requests that share a head share one check, which shows the worst.
UPDATE pulls SET check_state = failing.check_state, check_conclusion = failing.check_conclusion
FROM pulls AS failing
WHERE failing.repo_id = pulls.repo_id AND failing.head = pulls.head AND failing.ready = 1 AND pulls.ready = 1
  AND failing.check_conclusion IN ('failure', 'action_required') AND pulls.check_conclusion IN ('success', 'neutral', 'skipped');

UPDATE pulls SET open_findings = counted.findings
FROM (SELECT repo_id, pull_number,
             findings - fixed - (SELECT COUNT(DISTINCT finding) FROM decisions
                                 WHERE decisions.repo_id = ledgers.repo_id AND decisions.pull_number = ledgers.pull_number) AS findings
      FROM ledgers) AS counted
WHERE counted.repo_id = pulls.repo_id AND counted.pull_number = pulls.number AND counted.findings > 0;

CREATE INDEX pulls_open ON pulls (last_event_at) WHERE ready = 1 OR open_draft = 1;
CREATE INDEX paid_tasks_of_pull ON tasks (repo_id, pull_number) WHERE calls_model = 1;

-- The agents' conversations, step by step.
CREATE TABLE transcript_steps (
    task_id      BIGINT NOT NULL REFERENCES tasks,
    number       BIGINT NOT NULL,
    -- Random. An agent that runs again has the same name and another conversation.
    conversation BIGINT NOT NULL,
    agent        TEXT NOT NULL,
    model        TEXT NOT NULL,
    kind         TEXT NOT NULL,
    tool         TEXT,
    digest       TEXT NOT NULL,
    -- JSON, for a reply.
    usage        TEXT,
    PRIMARY KEY (task_id, number)
);

-- Each text once, since agents share their briefing and read the same files.
CREATE TABLE transcript_texts (
    task_id BIGINT NOT NULL REFERENCES tasks,
    digest  TEXT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (task_id, digest)
);
