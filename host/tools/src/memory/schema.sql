-- A key's newest row is its memory. The rows that it superseded are its history.
CREATE TABLE memories (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    grp TEXT NOT NULL,
    key TEXT NOT NULL,
    content TEXT NOT NULL,
    category TEXT NOT NULL,
    importance REAL NOT NULL,
    stored_at INTEGER NOT NULL,
    superseded_by INTEGER,
    -- The embedding endpoint has seen it.
    embedded INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX memories_by_key ON memories (grp, key, superseded_by);
CREATE INDEX memories_superseded ON memories (superseded_by) WHERE superseded_by IS NOT NULL;
CREATE INDEX memories_to_embed ON memories (id) WHERE NOT embedded AND superseded_by IS NULL;
CREATE INDEX memories_to_consolidate ON memories (grp, id)
    WHERE category IN ('daily', 'conversation') AND superseded_by IS NULL;

-- `size` counts history too. `consolidated` is the last memory that the model was shown.
CREATE TABLE memory_groups (
    grp TEXT PRIMARY KEY,
    size INTEGER NOT NULL,
    consolidated INTEGER NOT NULL DEFAULT 0,
    consolidated_at INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;

-- One signed byte for each dimension.
CREATE TABLE memory_vectors (id INTEGER PRIMARY KEY, grp TEXT NOT NULL, vector BLOB NOT NULL) STRICT;
CREATE INDEX memory_vectors_by_group ON memory_vectors (grp);

-- The model that made the vectors, and how far each index of chat history has come.
CREATE TABLE memory_marks (name TEXT PRIMARY KEY, value ANY NOT NULL) STRICT, WITHOUT ROWID;

-- Each word is indexed as `group:stem`, so a search never reads another group's entries.
CREATE VIRTUAL TABLE memory_words USING fts5 (words, content = '', contentless_delete = 1, tokenize = "ascii tokenchars '-_:'");
CREATE VIRTUAL TABLE message_words USING fts5 (words, content = '', columnsize = 0, tokenize = "ascii tokenchars '-_:'");
CREATE VIRTUAL TABLE reply_words USING fts5 (words, content = '', columnsize = 0, tokenize = "ascii tokenchars '-_:'");
