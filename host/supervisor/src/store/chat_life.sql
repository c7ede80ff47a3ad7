-- JSON: what came with a message, and later what was made of it.
ALTER TABLE messages ADD COLUMN attachments TEXT;
-- JSON: the file that goes with this part. A pending part that has a `platform_id` is an edit of that message.
ALTER TABLE outbox ADD COLUMN file TEXT;

-- The outbox's other half: messages that show a turn's progress, until its reply takes their place.
CREATE TABLE drafts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat TEXT NOT NULL,
    thread TEXT,
    turn INTEGER NOT NULL,
    markdown TEXT NOT NULL,
    -- What the chat was last sent.
    shown TEXT,
    -- A first send began. With no `platform_id` after that, it is in doubt and is not tried again.
    tried INTEGER NOT NULL DEFAULT 0,
    platform_id TEXT,
    -- Its turn is settled.
    over INTEGER NOT NULL DEFAULT 0,
    -- Something else was sent after it, so a reply in its place would be out of order.
    buried INTEGER NOT NULL DEFAULT 0
) STRICT;
