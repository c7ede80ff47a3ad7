-- The procedures whose triggers start nothing for now.
CREATE TABLE sop_pauses (
    procedure TEXT PRIMARY KEY,
    since     INTEGER NOT NULL
) WITHOUT ROWID;
