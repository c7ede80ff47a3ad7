-- One row for each time an owner was asked. `digest` is the hash of the exact action, and `taken` says
-- that the agent has had the outcome, so an approval is good for one use.
CREATE TABLE approvals (
    token TEXT PRIMARY KEY,
    grp TEXT NOT NULL,
    chat TEXT NOT NULL,
    thread TEXT,
    tool TEXT NOT NULL,
    scope TEXT NOT NULL,
    action TEXT NOT NULL,
    digest TEXT NOT NULL,
    needs_code INTEGER NOT NULL,
    state TEXT NOT NULL DEFAULT 'pending',
    taken INTEGER NOT NULL DEFAULT 0,
    answered_by TEXT,
    asked_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;
CREATE INDEX approvals_by_digest ON approvals (digest) WHERE NOT taken;
CREATE INDEX pending_approvals ON approvals (expires_at) WHERE state = 'pending';

-- What an owner answered "always" to.
CREATE TABLE grants (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    grp TEXT NOT NULL,
    tool TEXT NOT NULL,
    scope TEXT NOT NULL,
    granted_by TEXT NOT NULL,
    granted_at INTEGER NOT NULL,
    expires_at INTEGER,
    UNIQUE (grp, tool, scope)
) STRICT;

CREATE INDEX messages_by_sender ON messages (chat, sender, sent_at) WHERE role != 'context';

-- A JSON list of the buttons under a message's last part.
ALTER TABLE outbox ADD COLUMN choices TEXT;
