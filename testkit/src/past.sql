-- A long past, dealt out among the chats that have a cursor: each message has its turn and its sent reply.
-- Its rows are numbered from 1001, after the real ones. The receipts have the size of real ones, but no signature.
BEGIN;
CREATE TEMP TABLE places AS SELECT grp, chat FROM cursors;
CREATE TEMP VIEW past AS
    WITH RECURSIVE numbers(n) AS (SELECT 1001 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1000 + $messages)
    SELECT n, grp, chat, unixepoch() * 1000 - (2000 + $messages - n) * 30000 AS at
    FROM numbers CROSS JOIN places ON places.rowid = 1 + n % (SELECT count(*) FROM places);

INSERT INTO messages (seq, chat, platform_id, revision, sender, account, grp, role, sender_name, owner, text, sent_at, received_at)
    SELECT n, chat, '0' || n, 0, substr(chat, 10), '7000', grp, 'trigger', 'Olive', 0, 'When is low tide on day ' || n || '?', at, at
    FROM past;
INSERT INTO turns (id, grp, chat, after, through, state, started_at, ended_at)
    SELECT n, grp, chat, n - (SELECT count(*) FROM places), n, 'answered', at, at FROM past;
INSERT INTO outbox (id, chat, kind, turn, reply_to, markdown, text, state, platform_id, queued_at)
    SELECT n, chat, 'reply', n, '0' || n, 'At **noon**, by the harbour table.', 'At noon, by the harbour table.', 'sent', '00' || n, at
    FROM past;
INSERT INTO receipts
    SELECT n, 1, 'rcpt-' || hex(randomblob(8)), at, hex(randomblob(12)), grp, n, 'shell', 'ok', 'runner',
           hex(randomblob(32)), hex(randomblob(32)), hex(randomblob(32)), hex(randomblob(32)), '{"command":"cat tides.txt"}', '', '', ''
    FROM past LIMIT $messages / 10;

UPDATE cursors SET seq = (SELECT max(seq) FROM messages WHERE (grp, chat, role) = (cursors.grp, cursors.chat, 'trigger'));
REPLACE INTO meta VALUES ('watermark', 1000 + $messages);
COMMIT;
