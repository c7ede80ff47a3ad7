-- What a run's event came from. Order and cooldowns are kept for each source.
ALTER TABLE sop_runs ADD COLUMN source TEXT NOT NULL DEFAULT '';
UPDATE sop_runs SET source = iif(cause LIKE 'cron %', 'cron', cause);
CREATE INDEX sop_runs_queued ON sop_runs (procedure, source, id) WHERE state = 'queued';
CREATE INDEX sop_runs_started ON sop_runs (id) WHERE state IN ('running', 'waiting');

-- The newest MQTT messages that met a trigger, by the broker's packet id.
CREATE TABLE sop_packets (
    seq    INTEGER PRIMARY KEY,
    packet INTEGER NOT NULL UNIQUE,
    digest BLOB NOT NULL
);

-- When the owner last heard of each kind of mishap, and what has happened since.
DROP TABLE sop_notices;
CREATE TABLE sop_notices (
    procedure TEXT NOT NULL,
    about     TEXT NOT NULL,
    -- NULL for what is told only once.
    told_at   INTEGER,
    -- A run has succeeded since.
    recovered INTEGER NOT NULL DEFAULT 0,
    more      INTEGER NOT NULL DEFAULT 0,
    latest    TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (procedure, about)
) WITHOUT ROWID;

-- What is out of order now, and the owner has been told so.
CREATE TABLE sop_outages (subject TEXT PRIMARY KEY) WITHOUT ROWID;
