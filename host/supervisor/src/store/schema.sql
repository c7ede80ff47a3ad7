-- Times are milliseconds since 1970. They are for people to read: order is always a row number.

-- Single values, such as the watermark.
CREATE TABLE meta (key TEXT PRIMARY KEY, value ANY NOT NULL) STRICT, WITHOUT ROWID;

-- Every chat that was heard from. Of an unregistered one, this row is all that is kept.
CREATE TABLE chats (
    chat TEXT PRIMARY KEY,
    title TEXT NOT NULL,
    private INTEGER NOT NULL,
    seen_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE messages (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    chat TEXT NOT NULL,
    platform_id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    sender TEXT NOT NULL,
    account TEXT NOT NULL,
    grp TEXT NOT NULL,
    role TEXT NOT NULL,
    thread TEXT,
    sender_name TEXT NOT NULL,
    owner INTEGER NOT NULL,
    text TEXT NOT NULL,
    quote TEXT,
    sent_at INTEGER NOT NULL,
    received_at INTEGER NOT NULL,
    UNIQUE (chat, platform_id, revision, sender, account)
) STRICT;
CREATE INDEX messages_by_role ON messages (grp, chat, role);

-- A trigger past `seq` is due. `conversation` names the transcript.
CREATE TABLE cursors (
    grp TEXT NOT NULL,
    chat TEXT NOT NULL,
    seq INTEGER NOT NULL,
    conversation TEXT NOT NULL,
    PRIMARY KEY (grp, chat)
) STRICT, WITHOUT ROWID;

-- One row for each attempt at the messages with after < seq <= through.
CREATE TABLE turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    grp TEXT NOT NULL,
    chat TEXT NOT NULL,
    thread TEXT,
    after INTEGER NOT NULL,
    through INTEGER NOT NULL,
    state TEXT NOT NULL,
    -- Something was said or something outside was touched, so the turn must not run again.
    visible INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    started_at INTEGER NOT NULL,
    ended_at INTEGER
) STRICT;
CREATE INDEX turns_by_chat ON turns (grp, chat, after);
CREATE INDEX open_turns ON turns (grp) WHERE state = 'open';

-- A row starts with `markdown` alone. Its first send splits it: this row takes the first part, and the
-- others get rows of their own with this one's id as their `position`.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    position INTEGER,
    chat TEXT NOT NULL,
    thread TEXT,
    kind TEXT NOT NULL,
    turn INTEGER,
    reply_to TEXT,
    markdown TEXT,
    text TEXT,
    markup TEXT,
    state TEXT NOT NULL DEFAULT 'pending',
    platform_id TEXT,
    error TEXT,
    queued_at INTEGER NOT NULL
) STRICT;
CREATE INDEX outbox_unsent ON outbox (state, chat) WHERE state != 'sent';
CREATE INDEX outbox_by_turn ON outbox (turn);

-- What the agent is told with its next turn in that chat. `turn` is the latest that was handed it.
CREATE TABLE notes (grp TEXT NOT NULL, chat TEXT NOT NULL, text TEXT NOT NULL, turn INTEGER) STRICT;

-- What is broken now.
CREATE TABLE faults (source TEXT PRIMARY KEY, detail TEXT NOT NULL, since INTEGER NOT NULL) STRICT, WITHOUT ROWID;
