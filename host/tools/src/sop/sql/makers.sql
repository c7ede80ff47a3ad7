-- Who had the agent start it, and whether from an owner's account. Any other run has an owner's standing.
ALTER TABLE sop_runs ADD COLUMN maker_person INTEGER;
ALTER TABLE sop_runs ADD COLUMN maker_was_owner INTEGER NOT NULL DEFAULT 0;
