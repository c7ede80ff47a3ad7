-- Where each source stands with a trigger that has `for`, `edge` or `after`. One that is idle has no row.
CREATE TABLE sop_latches (
    procedure TEXT NOT NULL,
    -- Hashes: of what the trigger asks, and of the source's name.
    test      TEXT NOT NULL,
    source    TEXT NOT NULL,
    phase     TEXT NOT NULL,
    -- While it is holding.
    due       INTEGER,
    -- The one that last changed the phase.
    reading   TEXT NOT NULL,
    PRIMARY KEY (procedure, test, source)
);

-- The sensors that each procedure cannot rely on now.
CREATE TABLE sop_failed_sensors (
    procedure TEXT NOT NULL,
    sensor    TEXT NOT NULL,
    -- 'doubted' (only its outputs were made safe), 'failed', or 'told' (the owner knows).
    stage     TEXT NOT NULL,
    -- The procedure switches an output by it, with < or >.
    regulates INTEGER NOT NULL,
    -- Every run reads it, whatever started that.
    is_read   INTEGER NOT NULL,
    -- In milliseconds. A reading that is older does not show that it is back.
    max_age   INTEGER,
    PRIMARY KEY (procedure, sensor)
) WITHOUT ROWID;

-- The outputs that procedures switch both ways on a sensor. It outlives a procedure's files, so that a thermostat
-- that was deleted while the daemon was off still leaves its heater safe.
CREATE TABLE sop_outputs (
    procedure TEXT NOT NULL,
    output    TEXT NOT NULL,
    digest    TEXT NOT NULL,
    grp       TEXT NOT NULL,
    approved  INTEGER NOT NULL,
    -- The call that makes it safe.
    call      TEXT NOT NULL,
    -- It is switched by < or >, as by a thermostat.
    regulated INTEGER NOT NULL,
    -- This procedure switches it both ways by itself.
    alone     INTEGER NOT NULL,
    -- Why it is to be made safe, until it has been: 'sensor', 'run' or 'ended'.
    wanted    TEXT,
    -- From when. NULL once that was done, and is to be done again after the runs up to `behind`.
    wanted_at INTEGER,
    -- The newest run that had not ended then, and may yet switch it on.
    behind    INTEGER,
    PRIMARY KEY (procedure, output)
) WITHOUT ROWID;

-- The procedures that switch a regulated output on, while the one that switched it off is out of force.
CREATE TABLE sop_unpaired (
    procedure TEXT NOT NULL,
    output    TEXT NOT NULL,
    digest    TEXT NOT NULL,
    PRIMARY KEY (procedure, output)
) WITHOUT ROWID;
