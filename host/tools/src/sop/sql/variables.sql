-- What `set` keeps between a procedure's runs. A procedure that moves to another group starts afresh.
CREATE TABLE sop_variables (
    procedure TEXT NOT NULL,
    grp       TEXT NOT NULL,
    name      TEXT NOT NULL,
    -- Text as it is, so that words can be struck from it, and anything else as JSON.
    value     TEXT NOT NULL,
    is_text   INTEGER NOT NULL,
    PRIMARY KEY (procedure, grp, name)
);
