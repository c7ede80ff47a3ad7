-- The procedure or task that made the call with no model. `mac` covers it.
ALTER TABLE receipts ADD COLUMN routine TEXT NOT NULL DEFAULT '';
-- The host's sealed word that it pruned the entries just before this one.
ALTER TABLE receipts ADD COLUMN pruned TEXT NOT NULL DEFAULT '';
