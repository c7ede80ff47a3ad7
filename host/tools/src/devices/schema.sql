-- `device` is always an origin, a slash, and the origin's name for it.
CREATE TABLE devices (
    device    TEXT PRIMARY KEY,
    described TEXT NOT NULL
);

-- Apart from `devices`, so that a batch rewrites few pages.
CREATE TABLE device_states (
    device TEXT PRIMARY KEY,
    known  TEXT NOT NULL,
    -- The daemon may know a newer state, and not save it before the next batch.
    ahead  INTEGER NOT NULL,
    -- Packed samples that are in no batch yet.
    recent BLOB NOT NULL
);

CREATE TABLE device_batches (
    id       INTEGER PRIMARY KEY,
    first_at INTEGER NOT NULL,
    last_at  INTEGER NOT NULL,
    bytes    INTEGER NOT NULL,
    -- It was made of several, and thinned again.
    merged   INTEGER NOT NULL
);

-- By batch and not by device, so that a batch only appends. By device, it would rewrite a page for each of them.
CREATE TABLE device_history (
    batch   INTEGER NOT NULL,
    device  TEXT NOT NULL,
    samples BLOB NOT NULL,
    UNIQUE (batch, device)
);
