-- For a model's turn within a job: names the work, and is the same in each try at it.
ALTER TABLE turns ADD COLUMN work TEXT;
-- JSON, set while none of a visible turn's effects is in doubt: the last call that had one, or null.
ALTER TABLE turns ADD COLUMN finished TEXT;
CREATE INDEX turns_by_work ON turns (work) WHERE work IS NOT NULL;

-- A notice that must reach the owner, in whichever of their chats takes it.
ALTER TABLE outbox ADD COLUMN for_owner INTEGER NOT NULL DEFAULT 0;

-- What the daemon has yet to put into words: `text` for the owner, or else that a turn in `chat` was cut short.
CREATE TABLE untold (id INTEGER PRIMARY KEY, text TEXT, chat TEXT, thread TEXT) STRICT;

-- Rows that could not be read, each as JSON, moved here from the table `source`.
CREATE TABLE damaged_rows (
    source TEXT NOT NULL,
    content TEXT NOT NULL,
    problem TEXT NOT NULL,
    found_at INTEGER NOT NULL,
    UNIQUE (source, content)
) STRICT;
