-- Each record is a JSON document in its table's detail column, with zero fields
-- left out. The other columns are what queries select by, and most are generated
-- from the document. Times in columns are Unix nanoseconds, and NULL when zero.
--
-- The functions rfc3339, words and fold are registered by migrate.go. The way
-- down is downgrade.sql.

-- +goose Up
ALTER TABLE triggers RENAME TO old_triggers;
ALTER TABLE threads RENAME TO old_threads;
ALTER TABLE decisions RENAME TO old_decisions;
ALTER TABLE tickets RENAME TO old_tickets;
ALTER TABLE subscriptions RENAME TO old_subscriptions;
ALTER TABLE inputs RENAME TO old_inputs;
ALTER TABLE entries RENAME TO old_entries;
ALTER TABLE messages RENAME TO old_messages;
ALTER TABLE versions RENAME TO old_versions;
ALTER TABLE rounds RENAME TO old_rounds;
ALTER TABLE settings RENAME TO engine;

CREATE TABLE triggers (
    seq         INTEGER PRIMARY KEY,
    received    INTEGER,
    source      TEXT AS (ifnull(json_extract(detail, '$.thread.source'), '')),
    id          TEXT AS (json_extract(detail, '$.id')) NOT NULL,
    thread_id   TEXT AS (json_extract(detail, '$.thread.id')) NOT NULL,
    thread      TEXT AS (source || ':' || thread_id) STORED,
    url         TEXT AS (nullif(json_extract(detail, '$.url'), '')) COLLATE NOCASE,
    actor_login TEXT AS (ifnull(json_extract(detail, '$.actor.login'), '')),
    fate        TEXT AS (ifnull(json_extract(detail, '$.fate'), '')),
    reason      TEXT AS (ifnull(json_extract(detail, '$.reason'), '')),
    due         TEXT AS (json_extract(detail, '$.due')),
    pruned      INTEGER AS (ifnull(json_extract(detail, '$.pruned'), 0)),
    detail      TEXT NOT NULL
);

CREATE TABLE threads (
    seq    INTEGER PRIMARY KEY, -- of its newest Trigger
    titled INTEGER NOT NULL,    -- the seq under which its title is in words, or 0
    id     TEXT AS (json_extract(detail, '$.id')),
    key    TEXT AS (ifnull(json_extract(detail, '$.source'), '') || ':' || id) STORED,
    url    TEXT AS (json_extract(detail, '$.url')),
    detail TEXT NOT NULL
);

-- Every id, key, URL and number ("#12") that a Thread has had.
CREATE TABLE thread_names (
    name   TEXT NOT NULL COLLATE NOCASE,
    thread TEXT NOT NULL,
    PRIMARY KEY (name, thread)
) WITHOUT ROWID;

-- An admitted Trigger's words have the docid 2 * seq, and a title's 2 * titled + 1.
CREATE VIRTUAL TABLE words USING fts4(text, matchinfo=fts3, order=desc);

CREATE TABLE decisions (
    seq          INTEGER PRIMARY KEY AUTOINCREMENT,
    time         INTEGER,
    id           TEXT AS (json_extract(detail, '$.id')) NOT NULL,
    outcome      TEXT AS (json_extract(detail, '$.outcome')),
    would_accept INTEGER AS (json_extract(detail, '$.would_accept')),
    mark         TEXT AS (ifnull(json_extract(detail, '$.mark'), '')) STORED,
    rules        TEXT AS (json_extract(detail, '$.rules')) STORED,
    prunable     INTEGER AS (mark = '' AND outcome IS NOT 'accept' AND json_extract(detail, '$.tickets') IS NULL),
    detail       TEXT NOT NULL
);

CREATE TABLE tickets (
    seq           INTEGER PRIMARY KEY,
    id            TEXT AS (json_extract(detail, '$.id')) STORED NOT NULL,
    ending        TEXT AS (ifnull(json_extract(detail, '$.end'), '')) STORED,
    ended         INTEGER,
    key           TEXT NOT NULL,
    waiting       INTEGER NOT NULL,
    pull_url      TEXT AS (json_extract(detail, '$.work.pull.url')) STORED,
    folded        TEXT NOT NULL, -- the title and request in lower case
    detail        TEXT NOT NULL,
    state_version INTEGER NOT NULL,
    state         BLOB
);

CREATE TABLE subscriptions (
    ticket TEXT NOT NULL,
    thread TEXT NOT NULL,
    PRIMARY KEY (ticket, thread)
) WITHOUT ROWID;

CREATE TABLE inputs (
    ticket TEXT AS (json_extract(detail, '$.ticket')) NOT NULL,
    seq    INTEGER NOT NULL,
    read   INTEGER AS (ifnull(json_extract(detail, '$.read'), 0)),
    detail TEXT NOT NULL
);

CREATE TABLE entries (
    seq        INTEGER PRIMARY KEY AUTOINCREMENT,
    ticket     TEXT AS (json_extract(detail, '$.ticket')) NOT NULL,
    role       TEXT AS (ifnull(json_extract(detail, '$.role'), '')) STORED,
    checkpoint INTEGER AS (json_extract(detail, '$.checkpoint')),
    detail     TEXT NOT NULL
);

CREATE TABLE messages (
    seq      INTEGER PRIMARY KEY AUTOINCREMENT,
    created  INTEGER,
    sent_at  INTEGER,
    key      TEXT AS (json_extract(detail, '$.key')) NOT NULL,
    ticket   TEXT AS (ifnull(json_extract(detail, '$.ticket'), '')),
    thread   TEXT AS (ifnull(json_extract(detail, '$.thread.source'), '') || ':' || ifnull(json_extract(detail, '$.thread.id'), '')),
    state    TEXT AS (ifnull(json_extract(detail, '$.state'), '')) STORED,
    prunable INTEGER AS (ticket = '' AND state NOT IN ('pending', 'stuck')),
    detail   TEXT NOT NULL
);

CREATE TABLE versions (
    seq    INTEGER PRIMARY KEY,
    detail TEXT NOT NULL
);

CREATE TABLE rounds (
    pull   TEXT NOT NULL,
    bot    TEXT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (pull, bot)
) WITHOUT ROWID;

CREATE TABLE settings (
    key   TEXT NOT NULL PRIMARY KEY,
    value TEXT NOT NULL
) WITHOUT ROWID;

ALTER TABLE engine ADD COLUMN generation INTEGER NOT NULL DEFAULT 0;
ALTER TABLE positions DROP COLUMN detail;
ALTER TABLE pins DROP COLUMN detail;

-- Format 1 has a column for most fields, and the rest in detail. In a patch, a
-- NULL removes its key.

INSERT INTO triggers (seq, received, detail)
SELECT seq, received, json_patch(json_patch(ifnull(detail, '{}'), ifnull(handling, '{}')), json_object(
    'id', id, 'kind', kind, 'scope', scope, 'addressed', iif(addressed, json('true'), NULL), 'text', text,
    'ref', ref, 'url', url, 'time', rfc3339(time), 'received', rfc3339(received), 'pruned', iif(pruned, json('true'), NULL),
    'actor', json_object('id', actor, 'kind', actor_kind, 'login', actor_login, 'name', actor_name, 'email', actor_email,
        'member', iif(actor_member, json('true'), NULL)),
    'thread', json_object('source', source, 'id', thread_id, 'title', thread_title, 'url', thread_url,
        'author', thread_author, 'repository', repository, 'chat', chat, 'pull', pull),
    'fate', fate, 'reason', reason, 'strength', strength, 'decision', decision, 'ticket', ticket, 'due', rfc3339(due)))
FROM old_triggers;

INSERT INTO threads (seq, titled, detail)
SELECT seq, seq, json_patch(ifnull(detail, '{}'), json_object(
    'source', source, 'id', id, 'title', title, 'url', url, 'author', author, 'repository', repository, 'chat', chat,
    'pull', pull, 'active', rfc3339(active)))
FROM old_threads;

INSERT OR IGNORE INTO thread_names (name, thread)
SELECT id, key FROM old_threads
UNION ALL SELECT key, key FROM old_threads
UNION ALL SELECT '#' || number, key FROM old_threads WHERE number <> ''
UNION ALL SELECT u.url, key FROM thread_urls u JOIN old_threads ON row = thread_row;

-- Format 1 left the Triggers that wait out of its index.
INSERT INTO words (docid, text)
SELECT 2 * docid, words FROM trigger_words
UNION ALL SELECT 2 * seq + 1, words FROM title_words JOIN old_threads ON row = docid
UNION ALL SELECT 2 * seq, words(text || ' ' || ifnull((
    SELECT group_concat(printf('finding %s %s %s %s', value ->> 'id', value ->> 'path', value ->> 'line', value ->> 'text'), ' ')
    FROM json_each(t.detail, '$.findings')), ''))
FROM old_triggers t WHERE due IS NOT NULL AND fate <> 'refused'
ORDER BY 1;

-- The Seq of a pruned record is never given again.
INSERT INTO sqlite_sequence (name, seq) SELECT substr(name, length('old_') + 1), seq FROM sqlite_sequence WHERE name GLOB 'old_*';

INSERT INTO decisions (seq, time, detail)
SELECT seq, time, json_patch(ifnull(detail, '{}'), json_object(
    'id', id, 'time', rfc3339(time), 'outcome', outcome, 'strength', strength, 'would_accept', iif(would_accept, json('true'), NULL),
    'mark', mark, 'reason', reason, 'version', policy_version, 'prompts', prompts_version,
    'usage', json_object('input', input_tokens, 'output', output_tokens)))
FROM old_decisions;

-- The state of version 1 is the whole ticket, as format 1's release had it in JSON.
INSERT INTO tickets (seq, ended, key, waiting, folded, detail, state_version, state)
SELECT seq, ended, work_key, waiting, folded, whole, 1, CAST(whole AS BLOB) FROM (
    SELECT seq, ended, work_key, turn_due IS NOT NULL OR work_due IS NOT NULL AS waiting,
        fold(title || char(10) || request) AS folded,
        json_patch(ifnull(t.detail, '{}'), json_object(
            'id', id, 'seq', seq, 'title', title, 'note', note, 'repository', repository, 'decision', decision,
            'created', rfc3339(created), 'updated', rfc3339(updated), 'end', ending, 'ended', rfc3339(ended),
            'status', status, 'message', message, 'hold', hold,
            'usage', json_object('input', input_tokens, 'output', output_tokens),
            'turn', json_object('due', rfc3339(turn_due)),
            'work', json_object('due', rfc3339(work_due), 'key', work_key, 'phase', phase, 'branch', branch,
                'pull', json_object('url', pull_url)),
            'mandate', json_patch(ifnull(m.detail, '{}'), json_object(
                'request', request, 'strength', strength, 'sender', json_object('id', sender, 'login', sender_login),
                'thread', json_object('source', m.source, 'id', m.thread_id),
                'trigger', trigger_id, 'time', rfc3339(time), 'version', policy_version)),
            'subscriptions', json((
                SELECT nullif(json_group_array(json_patch(ifnull(s.detail, '{}'), json_object(
                    'thread', json_object('source', s.source, 'id', s.thread_id),
                    'context_only', iif(context_only, json('true'), NULL), 'owed', iif(owed, json('true'), NULL))) ORDER BY position), '[]')
                FROM old_subscriptions s WHERE s.ticket = t.id)))) AS whole
    FROM old_tickets t LEFT JOIN mandates m ON m.ticket = t.id);

INSERT OR IGNORE INTO subscriptions (ticket, thread) SELECT ticket, thread FROM old_subscriptions;

INSERT INTO inputs (seq, detail)
SELECT seq, json_patch(ifnull(detail, '{}'), json_object(
    'ticket', ticket, 'kind', kind, 'time', rfc3339(time), 'text', text, 'actor', json_object('id', actor), 'thread', thread,
    'trigger', trigger_id, 'wakes', iif(wakes, json('true'), NULL), 'read', iif(read, json('true'), NULL)))
FROM old_inputs;

INSERT INTO entries (seq, detail)
SELECT seq, json_patch(ifnull(detail, '{}'), json_object(
    'ticket', ticket, 'time', rfc3339(time), 'role', role, 'tool', tool, 'text', text, 'input', input,
    'checkpoint', iif(checkpoint, json('true'), NULL), 'state', nullif(CAST(state AS TEXT), '')))
FROM old_entries;

INSERT INTO messages (seq, created, sent_at, detail)
SELECT seq, created, sent_at, json_patch(ifnull(detail, '{}'), json_object(
    'key', key, 'ticket', ticket, 'kind', kind, 'thread', json_object('source', source, 'id', thread_id), 'text', text,
    'attachment', iif(attachment IS NULL, NULL, json_object('name', attachment_name, 'text', attachment)),
    'state', state, 'rule', rule, 'reason', reason, 'created', rfc3339(created), 'due', rfc3339(due), 'attempts', attempts,
    'sent_at', rfc3339(sent_at), 'receipt', json_object('url', url)))
FROM old_messages;

INSERT INTO versions (seq, detail)
SELECT seq, json_patch('{}', json_object('time', rfc3339(time), 'policy', policy, 'text', text, 'prompts', json_object(
    'communication', communication_prompt, 'scope', scope_prompt, 'delivery', delivery_prompt,
    'router', router_prompt, 'worker', worker_prompt)))
FROM old_versions;

INSERT INTO rounds (pull, bot, detail)
SELECT pull, bot, json_object('pull', pull, 'bot', bot, 'count', count, 'told', json(iif(told, 'true', 'false'))) FROM old_rounds;

UPDATE tallies SET detail = json_object('hour', rfc3339(hour), 'metric', metric);
UPDATE rosters SET detail = json_set(ifnull(detail, '{}'), '$.Source', source, '$.Chat', chat);

-- The engine kept its settings as the positions of Sources named ":KEY".
INSERT INTO settings (key, value) SELECT substr(source, 2), position FROM positions WHERE source GLOB ':*' AND position <> '';
DELETE FROM positions WHERE source GLOB ':*';

DROP TABLE old_triggers;
DROP TABLE runs;
DROP TABLE arrivals;
DROP TABLE old_threads;
DROP TABLE thread_urls;
DROP TABLE trigger_words;
DROP TABLE title_words;
DROP TABLE ticket_grams;
DROP TABLE old_decisions;
DROP TABLE marks;
DROP TABLE old_subscriptions;
DROP TABLE mandates;
DROP TABLE old_tickets;
DROP TABLE old_inputs;
DROP TABLE old_entries;
DROP TABLE old_messages;
DROP TABLE old_versions;
DROP TABLE old_rounds;

CREATE UNIQUE INDEX triggers_identity ON triggers (source, id);
CREATE INDEX triggers_source ON triggers (source);
CREATE INDEX triggers_thread ON triggers (thread);
CREATE INDEX triggers_url ON triggers (url) WHERE url IS NOT NULL;
CREATE INDEX triggers_received ON triggers (received);
CREATE INDEX triggers_waiting ON triggers (thread) WHERE due IS NOT NULL;
CREATE INDEX triggers_prunable ON triggers (received) WHERE NOT pruned AND due IS NULL;
CREATE UNIQUE INDEX threads_key ON threads (key);
CREATE UNIQUE INDEX decisions_id ON decisions (id);
CREATE INDEX decisions_outcome ON decisions (outcome);
CREATE INDEX decisions_would_accept ON decisions (seq) WHERE would_accept;
CREATE INDEX decisions_marked ON decisions (seq, mark, rules) WHERE mark <> '';
CREATE INDEX decisions_prunable ON decisions (time) WHERE prunable;
CREATE UNIQUE INDEX tickets_id ON tickets (id);
CREATE INDEX tickets_key ON tickets (key);
CREATE INDEX tickets_repository ON tickets (json_extract(detail, '$.repository'));
CREATE INDEX tickets_live ON tickets (seq) WHERE ending = '';
CREATE INDEX tickets_waiting ON tickets (seq) WHERE waiting;
CREATE INDEX subscriptions_thread ON subscriptions (thread);
CREATE UNIQUE INDEX inputs_identity ON inputs (ticket, seq);
CREATE INDEX inputs_unread ON inputs (ticket, seq) WHERE NOT read;
CREATE INDEX entries_ticket ON entries (ticket);
CREATE INDEX entries_timeline ON entries (ticket) WHERE role = 'host';
CREATE INDEX entries_checkpoint ON entries (ticket) WHERE checkpoint AND role <> 'host';
CREATE UNIQUE INDEX messages_key ON messages (key);
CREATE INDEX messages_ticket ON messages (ticket);
CREATE INDEX messages_thread ON messages (thread);
CREATE INDEX messages_state ON messages (state);
CREATE INDEX messages_sent ON messages (sent_at) WHERE sent_at IS NOT NULL;
CREATE INDEX messages_prunable ON messages (created) WHERE prunable;
