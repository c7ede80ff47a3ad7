-- What keeps the daemon's work from growing with its history.

-- By group alone, it lost to `turns_by_chat`, which holds every turn that the chat ever had.
DROP INDEX open_turns;
CREATE INDEX open_turns ON turns (grp, chat) WHERE state = 'open';
CREATE INDEX job_turns ON turns (id) WHERE job IS NOT NULL;
CREATE INDEX job_approvals ON approvals (job IS NOT NULL);
CREATE INDEX whole_sends ON outbox (chat) WHERE position IS NULL;
CREATE INDEX sent_parts ON outbox (platform_id, chat) WHERE state = 'sent';

-- For `status`: how many messages have each role, and how many chats' turns and sends are in the states that pile up.
CREATE TABLE tallies (name TEXT PRIMARY KEY, count INTEGER NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO tallies SELECT column1, (SELECT count(*) FROM messages WHERE role = column1)
    FROM (VALUES ('trigger'), ('context'), ('not_allowed'), ('rate_limited'), ('command'));
INSERT INTO tallies SELECT column1, (SELECT count(*) FROM turns WHERE state = column1 AND job IS NULL)
    FROM (VALUES ('answered'), ('cut_short'), ('set_aside'));
INSERT INTO tallies SELECT 'sent', count(*) FROM outbox WHERE state = 'sent';

CREATE TRIGGER message_added AFTER INSERT ON messages BEGIN
    UPDATE tallies SET count = count + 1 WHERE name = new.role;
END;
CREATE TRIGGER message_removed AFTER DELETE ON messages BEGIN
    UPDATE tallies SET count = count - 1 WHERE name = old.role;
END;

CREATE TRIGGER turn_added AFTER INSERT ON turns WHEN new.job IS NULL BEGIN
    UPDATE tallies SET count = count + 1 WHERE name = new.state;
END;
CREATE TRIGGER turn_changed AFTER UPDATE OF state ON turns WHEN new.job IS NULL BEGIN
    UPDATE tallies SET count = count - 1 WHERE name = old.state;
    UPDATE tallies SET count = count + 1 WHERE name = new.state;
END;
CREATE TRIGGER turn_removed AFTER DELETE ON turns WHEN old.job IS NULL BEGIN
    UPDATE tallies SET count = count - 1 WHERE name = old.state;
END;

CREATE TRIGGER send_added AFTER INSERT ON outbox BEGIN
    UPDATE tallies SET count = count + 1 WHERE name = new.state;
END;
CREATE TRIGGER send_changed AFTER UPDATE OF state ON outbox BEGIN
    UPDATE tallies SET count = count - 1 WHERE name = old.state;
    UPDATE tallies SET count = count + 1 WHERE name = new.state;
END;
CREATE TRIGGER send_removed AFTER DELETE ON outbox BEGIN
    UPDATE tallies SET count = count - 1 WHERE name = old.state;
END;
