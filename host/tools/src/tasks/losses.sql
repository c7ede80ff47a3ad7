-- What a running run's check printed, so that the next daemon goes on with that and does not check again.
ALTER TABLE task_runs ADD COLUMN finding TEXT;

-- Occurrences that did not happen, and that the owner has yet to hear of. `due_at` and `cause` are the latest's.
CREATE TABLE task_losses (
    task INTEGER PRIMARY KEY,
    count INTEGER NOT NULL,
    due_at INTEGER NOT NULL,
    cause TEXT NOT NULL,
    failed INTEGER NOT NULL,
    told_at INTEGER
) STRICT;
