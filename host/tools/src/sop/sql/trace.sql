ALTER TABLE sop_runs ADD COLUMN topic TEXT;
ALTER TABLE sop_runs ADD COLUMN device TEXT;
-- Why it has failed, or why the sensor that started it has. Only its steps for that are left.
ALTER TABLE sop_runs ADD COLUMN failure TEXT;
-- Why a step last failed, until the run ends.
ALTER TABLE sop_runs ADD COLUMN error TEXT;
-- While its state is 'waiting'. Unset stands for an owner.
ALTER TABLE sop_runs ADD COLUMN awaits TEXT;

CREATE TEMP TABLE sop_old_steps AS
    SELECT s.*, r.started_at, iif(s.state = 'started', NULL, coalesce(r.ended_at, r.started_at)) AS ended_at
    FROM sop_steps s JOIN sop_runs r ON r.id = run;
DROP TABLE sop_steps;

-- A row for each try at a step, in the order taken. The last says where the run stands.
CREATE TABLE sop_steps (
    run        INTEGER NOT NULL,
    seq        INTEGER NOT NULL,
    number     INTEGER NOT NULL,
    title      TEXT NOT NULL,
    state      TEXT NOT NULL,
    output     TEXT,
    turn       INTEGER,
    tries      INTEGER NOT NULL DEFAULT 1,
    for_failure INTEGER NOT NULL DEFAULT 0,
    note       TEXT,
    started_at INTEGER NOT NULL,
    ended_at   INTEGER,
    -- The step that follows, or 0 for none. Unset stands for the one below.
    next       INTEGER,
    due_at     INTEGER,
    is_allowed INTEGER NOT NULL DEFAULT 0,
    target     TEXT,
    mark       INTEGER,
    PRIMARY KEY (run, seq)
);
INSERT INTO sop_steps (run, seq, number, title, state, output, turn, started_at, ended_at)
    SELECT run, number, number, title, state, output, turn, started_at, ended_at FROM sop_old_steps;
DROP TABLE sop_old_steps;
