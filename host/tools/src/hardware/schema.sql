-- What each pin's task must still know after a restart.
CREATE TABLE hardware_pins (
    name  TEXT PRIMARY KEY,
    state TEXT NOT NULL
) WITHOUT ROWID;
