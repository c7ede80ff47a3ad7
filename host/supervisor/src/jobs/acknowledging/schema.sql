-- What a job has told people, until one of them says that they have seen it.
CREATE TABLE acknowledgements (
    -- Buttons carry it, so it is never used again.
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    -- The job's label.
    job        TEXT NOT NULL,
    grp        TEXT NOT NULL,
    text       TEXT NOT NULL,
    -- Some of the text may be a stranger's.
    is_outside INTEGER NOT NULL,
    -- The person who has acknowledged it.
    person     INTEGER
) STRICT;

-- The last message about it in each chat, and the earlier ones that a reply may point at.
CREATE TABLE acknowledgement_sends (
    send            INTEGER PRIMARY KEY,
    acknowledgement INTEGER NOT NULL,
    chat            TEXT NOT NULL,
    -- 0 once someone has said something else there.
    told_at         INTEGER NOT NULL
) STRICT;

CREATE TRIGGER sends_go_with_their_acknowledgement AFTER DELETE ON acknowledgements BEGIN
    DELETE FROM acknowledgement_sends WHERE acknowledgement = old.id;
END;
