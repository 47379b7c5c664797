-- Fills format 1's empty tables from copies of format 2's, each named later_TABLE.
-- Values are in the order of the columns in 001_initial.sql. Format 1 reads detail
-- first and then the columns, so detail may repeat what they hold.

INSERT INTO sqlite_sequence SELECT * FROM later_sequence WHERE name <> 'goose_db_version';

INSERT INTO threads
SELECT seq, ifnull(detail ->> '$.source', ''), id,
    iif(instr(id, '#'), substr(id, length(rtrim(id, replace(id, '#', ''))) + 1), ifnull(nullif(detail ->> '$.pull', 0), '')), seq,
    column_time(detail ->> '$.active'), ifnull(detail ->> '$.title', ''), ifnull(detail ->> '$.url', ''),
    ifnull(detail ->> '$.author', ''), ifnull(detail ->> '$.repository', ''), ifnull(detail ->> '$.chat', ''),
    ifnull(detail ->> '$.pull', 0), detail
FROM later_threads;

INSERT OR IGNORE INTO thread_urls
SELECT name, row FROM later_thread_names JOIN threads ON key = thread WHERE name NOT IN (id, key, '#' || number);

INSERT INTO triggers
SELECT seq, source, id, thread_id, (SELECT row FROM threads WHERE key = thread), url IS NOT NULL,
    column_time(detail ->> '$.received'), pruned, fate, reason, ifnull(detail ->> '$.strength', ''),
    ifnull(detail ->> '$.decision', ''), ifnull(detail ->> '$.ticket', ''), column_time(detail ->> '$.due'),
    json_object('stop_only', detail -> '$.stop_only', 'attempts', detail -> '$.attempts',
        'told', detail -> '$.told', 'handed_back', detail -> '$.handed_back'),
    ifnull(detail ->> '$.kind', ''), ifnull(detail ->> '$.scope', ''), ifnull(detail ->> '$.addressed', 0),
    column_time(detail ->> '$.time'), ifnull(detail ->> '$.actor.id', ''), ifnull(detail ->> '$.actor.kind', ''), actor_login,
    ifnull(detail ->> '$.actor.name', ''), ifnull(detail ->> '$.actor.email', ''), ifnull(detail ->> '$.actor.member', 0),
    ifnull(detail ->> '$.thread.repository', ''), ifnull(detail ->> '$.thread.chat', ''), ifnull(detail ->> '$.thread.pull', 0),
    ifnull(detail ->> '$.thread.title', ''), ifnull(detail ->> '$.thread.url', ''), ifnull(detail ->> '$.thread.author', ''),
    ifnull(detail ->> '$.ref', ''), ifnull(detail ->> '$.url', ''), ifnull(detail ->> '$.text', ''),
    json_remove(detail, '$.text', '$.stop_only', '$.attempts', '$.told', '$.handed_back')
FROM later_triggers;

INSERT INTO runs SELECT seq, seq, source, ifnull(received, -9223372036854775808), pruned FROM later_triggers;
INSERT OR IGNORE INTO arrivals SELECT max(ifnull(received, -9223372036854775808)) OVER (ORDER BY seq), seq FROM later_triggers ORDER BY seq;

INSERT INTO trigger_words (docid, words)
SELECT seq, d.text FROM later_docids d JOIN triggers ON seq = docid / 2 WHERE docid % 2 = 0 AND due IS NULL ORDER BY seq;
INSERT INTO title_words (docid, words) SELECT row, words(title) FROM threads WHERE title <> '' ORDER BY row;

INSERT INTO decisions
SELECT seq, id, column_time(detail ->> '$.time'),
    ifnull(detail ->> '$.candidate.triggers[#-1].thread.source', '') || ifnull(':' || (detail ->> '$.candidate.triggers[#-1].thread.id'), ''),
    ifnull(detail ->> '$.outcome', ''), ifnull(detail ->> '$.strength', ''), ifnull(detail ->> '$.would_accept', 0),
    outcome IS 'accept' OR detail ->> '$.tickets' IS NOT NULL, mark, ifnull(detail ->> '$.reason', ''),
    ifnull(detail ->> '$.version', ''), ifnull(detail ->> '$.prompts', ''), ifnull(detail ->> '$.usage.input', 0),
    ifnull(detail ->> '$.usage.output', 0), detail
FROM later_decisions;

INSERT INTO marks (rule, rights, wrongs)
SELECT value, count(DISTINCT seq) FILTER (WHERE mark = 'right'), count(DISTINCT seq) FILTER (WHERE mark = 'wrong')
FROM later_decisions, json_each(rules) WHERE mark <> '' GROUP BY value;

INSERT INTO tickets
SELECT seq, id, ifnull(detail ->> '$.repository', ''), ifnull(detail ->> '$.decision', ''), column_time(detail ->> '$.created'),
    column_time(detail ->> '$.updated'), ending, column_time(detail ->> '$.ended'), ifnull(detail ->> '$.status', ''),
    ifnull(detail ->> '$.hold', ''), ifnull(detail ->> '$.usage.input', 0), ifnull(detail ->> '$.usage.output', 0),
    column_time(detail ->> '$.turn.due'), column_time(detail ->> '$.work.due'), key, ifnull(detail ->> '$.work.phase', ''),
    ifnull(detail ->> '$.work.branch', ''), ifnull(detail ->> '$.work.pull.url', ''), ifnull(detail ->> '$.title', ''),
    ifnull(detail ->> '$.note', ''), ifnull(detail ->> '$.message', ''), json_remove(detail, '$.mandate', '$.subscriptions')
FROM later_tickets;

INSERT INTO mandates
SELECT id, ifnull(detail ->> '$.strength', ''), ifnull(detail ->> '$.sender.id', ''), ifnull(detail ->> '$.sender.login', ''),
    ifnull(detail ->> '$.thread.source', ''), ifnull(detail ->> '$.thread.id', ''), ifnull(detail ->> '$.trigger', ''),
    column_time(detail ->> '$.time'), ifnull(detail ->> '$.version', ''), ifnull(detail ->> '$.request', ''), detail
FROM (SELECT id, detail -> '$.mandate' AS detail FROM later_tickets);

INSERT INTO subscriptions
SELECT ticket, position, ifnull(detail ->> '$.thread.source', ''), ifnull(detail ->> '$.thread.id', ''),
    ifnull(detail ->> '$.context_only', 0), ifnull(detail ->> '$.owed', 0), detail
FROM (SELECT t.id AS ticket, s.key AS position, s.value AS detail FROM later_tickets t, json_each(t.detail, '$.subscriptions') s);

INSERT INTO ticket_grams (docid, grams, folded, folded_id, folded_url)
SELECT seq, grams(folded || ' ' || fold(id) || ' ' || fold(ifnull(pull_url, '')) || '  '), folded, fold(id), fold(ifnull(pull_url, ''))
FROM later_tickets;

INSERT INTO inputs
SELECT ticket, seq, ifnull(detail ->> '$.kind', ''), column_time(detail ->> '$.time'), ifnull(detail ->> '$.actor.id', ''),
    ifnull(detail ->> '$.thread', ''), ifnull(detail ->> '$.trigger', ''), ifnull(detail ->> '$.wakes', 0), read,
    ifnull(detail ->> '$.text', ''), json_remove(detail, '$.text')
FROM later_inputs;

INSERT INTO entries
SELECT seq, ticket, column_time(detail ->> '$.time'), role, ifnull(detail ->> '$.tool', ''), ifnull(detail ->> '$.input', 0),
    ifnull(detail ->> '$.checkpoint', 0), ifnull(detail ->> '$.text', ''), CAST(detail ->> '$.state' AS BLOB),
    json_remove(detail, '$.text', '$.state')
FROM later_entries;

INSERT INTO messages
SELECT seq, key, ticket, ifnull(detail ->> '$.kind', ''), ifnull(detail ->> '$.thread.source', ''),
    ifnull(detail ->> '$.thread.id', ''), state, ifnull(detail ->> '$.rule', ''), column_time(detail ->> '$.created'),
    column_time(detail ->> '$.due'), column_time(detail ->> '$.sent_at'), ifnull(detail ->> '$.attempts', 0),
    ifnull(detail ->> '$.receipt.url', ''), ifnull(detail ->> '$.reason', ''), ifnull(detail ->> '$.text', ''),
    detail ->> '$.attachment.name', detail ->> '$.attachment.text', json_remove(detail, '$.text', '$.attachment.text')
FROM later_messages;

INSERT INTO versions
SELECT seq, column_time(detail ->> '$.time'), ifnull(detail ->> '$.policy', ''), ifnull(detail ->> '$.text', ''),
    ifnull(detail ->> '$.prompts.communication', ''), ifnull(detail ->> '$.prompts.scope', ''),
    ifnull(detail ->> '$.prompts.delivery', ''), ifnull(detail ->> '$.prompts.router', ''),
    ifnull(detail ->> '$.prompts.worker', ''), NULL
FROM later_versions;

INSERT INTO rounds SELECT pull, bot, ifnull(detail ->> '$.count', 0), ifnull(detail ->> '$.told', 0), NULL FROM later_rounds;
INSERT INTO tallies SELECT hour, metric, count, NULL FROM later_tallies;
INSERT INTO positions SELECT source, position, NULL FROM later_positions UNION ALL SELECT ':' || key, value, NULL FROM later_settings;
INSERT INTO pins SELECT source, login, id, NULL FROM later_pins;
INSERT INTO rosters SELECT source, chat, detail FROM later_rosters;
UPDATE settings SET paused = (SELECT paused FROM later_engine);
