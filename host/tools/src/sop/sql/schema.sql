-- The one version of each procedure that an owner has approved.
CREATE TABLE sop_approvals (
    procedure TEXT PRIMARY KEY,
    digest    TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE sop_runs (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    procedure  TEXT NOT NULL,
    grp        TEXT NOT NULL,
    cause      TEXT NOT NULL,
    payload    TEXT,
    -- The run's own copy, until it ends.
    definition TEXT,
    by_owner   INTEGER NOT NULL DEFAULT 0,
    -- An owner was shown its steps and let it start.
    confirmed  INTEGER NOT NULL DEFAULT 0,
    state      TEXT NOT NULL,
    detail     TEXT,
    -- Skips in a row for one reason share a row.
    times      INTEGER NOT NULL DEFAULT 1,
    started_at INTEGER NOT NULL,
    ended_at   INTEGER
);
CREATE INDEX sop_runs_of ON sop_runs (procedure, id);
CREATE INDEX sop_runs_open ON sop_runs (id) WHERE ended_at IS NULL;

CREATE TABLE sop_steps (
    run    INTEGER NOT NULL,
    number INTEGER NOT NULL,
    title  TEXT NOT NULL,
    state  TEXT NOT NULL,
    output TEXT,
    turn   INTEGER,
    PRIMARY KEY (run, number)
);
CREATE TRIGGER sop_steps_go_with_their_run AFTER DELETE ON sop_runs BEGIN
    DELETE FROM sop_steps WHERE run = old.id;
END;

-- How far each cron trigger has got.
CREATE TABLE sop_clocks (
    procedure TEXT NOT NULL,
    line      TEXT NOT NULL,
    zone      TEXT NOT NULL,
    place     TEXT NOT NULL,
    PRIMARY KEY (procedure, line, zone)
) WITHOUT ROWID;

-- Hashes of the newest webhook ids.
CREATE TABLE sop_deliveries (
    seq    INTEGER PRIMARY KEY,
    digest BLOB NOT NULL UNIQUE
);

-- When a failure at each step was last told, and whether the procedure has succeeded since.
CREATE TABLE sop_notices (
    procedure TEXT NOT NULL,
    step      INTEGER NOT NULL,
    told_at   INTEGER NOT NULL,
    recovered INTEGER NOT NULL,
    PRIMARY KEY (procedure, step)
) WITHOUT ROWID;
