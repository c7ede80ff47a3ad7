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

-- Until now nothing recorded how far a run had got, so one that is under way can't be taken up again.
INSERT OR IGNORE INTO task_losses SELECT task, 1, due_at, 'Rockpool stopped', 1, NULL FROM task_runs WHERE outcome = 'running';
UPDATE tasks SET state = 'paused', reason = 'its one run did not finish (Rockpool stopped)'
    WHERE state = 'active' AND next_at IS NULL AND id IN (SELECT task FROM task_losses);
UPDATE task_runs SET outcome = 'interrupted', detail = 'Rockpool stopped', ended_at = started_at WHERE outcome = 'running';
