-- Times are Unix nanoseconds, and NULL when zero. A detail column holds, as
-- JSON, the fields of its record that have no column of their own.

-- +goose Up
CREATE TABLE triggers (
    seq           INTEGER PRIMARY KEY,
    source        TEXT NOT NULL,
    id            TEXT NOT NULL,
    thread_id     TEXT NOT NULL,
    thread_row    INTEGER NOT NULL, -- threads.row
    own_url       INTEGER NOT NULL, -- url is set, and is not on the page at thread_url
    received      INTEGER,
    pruned        INTEGER NOT NULL,
    fate          TEXT NOT NULL,
    reason        TEXT NOT NULL,
    strength      TEXT NOT NULL,
    decision      TEXT NOT NULL,
    ticket        TEXT NOT NULL,
    due           INTEGER,
    handling      TEXT,
    kind          TEXT NOT NULL,
    scope         TEXT NOT NULL,
    addressed     INTEGER NOT NULL,
    time          INTEGER,
    actor         TEXT NOT NULL,
    actor_kind    TEXT NOT NULL,
    actor_login   TEXT NOT NULL,
    actor_name    TEXT NOT NULL,
    actor_email   TEXT NOT NULL,
    actor_member  INTEGER NOT NULL,
    repository    TEXT NOT NULL,
    chat          TEXT NOT NULL,
    pull          INTEGER NOT NULL,
    thread_title  TEXT NOT NULL,
    thread_url    TEXT NOT NULL,
    thread_author TEXT NOT NULL,
    ref           TEXT NOT NULL,
    url           TEXT NOT NULL,
    text          TEXT NOT NULL,
    detail        TEXT
);
CREATE UNIQUE INDEX triggers_identity ON triggers (source, id);
CREATE INDEX triggers_thread ON triggers (thread_row);
CREATE INDEX triggers_url ON triggers (url COLLATE NOCASE) WHERE own_url = 1;
CREATE INDEX triggers_waiting ON triggers (seq) WHERE due IS NOT NULL;

-- At most 200 consecutive Triggers that one commit stored for one Source.
CREATE TABLE runs (
    first    INTEGER PRIMARY KEY, -- triggers.seq
    last     INTEGER NOT NULL,
    source   TEXT NOT NULL,
    earliest INTEGER NOT NULL, -- time of receipt
    pruned   INTEGER NOT NULL  -- all of them are
);
CREATE INDEX runs_source ON runs (source);
CREATE INDEX runs_prunable ON runs (earliest) WHERE pruned = 0;

-- A row for each commit that raised the latest time of receipt, with its first
-- Trigger. It turns "received since" into a range of seq, even after the clock
-- was set back.
CREATE TABLE arrivals (
    received INTEGER PRIMARY KEY,
    seq      INTEGER NOT NULL
);

CREATE TABLE threads (
    row        INTEGER PRIMARY KEY,
    source     TEXT NOT NULL,
    id         TEXT NOT NULL,
    key        TEXT AS (source || ':' || id),
    number     TEXT NOT NULL,
    seq        INTEGER NOT NULL,
    active     INTEGER,
    title      TEXT NOT NULL,
    url        TEXT NOT NULL,
    author     TEXT NOT NULL,
    repository TEXT NOT NULL,
    chat       TEXT NOT NULL,
    pull       INTEGER NOT NULL,
    detail     TEXT
);
CREATE UNIQUE INDEX threads_key ON threads (key);
CREATE INDEX threads_seq ON threads (seq);
CREATE INDEX threads_id ON threads (id COLLATE NOCASE);
CREATE INDEX threads_number ON threads (number) WHERE number <> '';

-- Every URL that a Thread has had. It leads to the Triggers without own_url.
CREATE TABLE thread_urls (
    url        TEXT NOT NULL COLLATE NOCASE,
    thread_row INTEGER NOT NULL,
    PRIMARY KEY (url, thread_row)
) WITHOUT ROWID;

-- The docids are triggers.seq, threads.row and tickets.seq.
CREATE VIRTUAL TABLE trigger_words USING fts4(words, matchinfo=fts3, order=desc);
CREATE VIRTUAL TABLE title_words USING fts4(words, matchinfo=fts3, order=desc);
CREATE VIRTUAL TABLE ticket_grams USING fts4(
    grams, folded, folded_id, folded_url,
    notindexed=folded, notindexed=folded_id, notindexed=folded_url, matchinfo=fts3, order=desc
);

CREATE TABLE decisions (
    seq             INTEGER PRIMARY KEY AUTOINCREMENT,
    id              TEXT NOT NULL,
    time            INTEGER,
    thread          TEXT NOT NULL,
    outcome         TEXT NOT NULL,
    strength        TEXT NOT NULL,
    would_accept    INTEGER NOT NULL,
    has_ticket      INTEGER NOT NULL,
    mark            TEXT NOT NULL,
    reason          TEXT NOT NULL,
    policy_version  TEXT NOT NULL,
    prompts_version TEXT NOT NULL,
    input_tokens    INTEGER NOT NULL,
    output_tokens   INTEGER NOT NULL,
    detail          TEXT
);
CREATE UNIQUE INDEX decisions_id ON decisions (id);
CREATE INDEX decisions_thread ON decisions (thread);
CREATE INDEX decisions_outcome ON decisions (outcome);
CREATE INDEX decisions_would_accept ON decisions (seq) WHERE would_accept = 1;
CREATE INDEX decisions_marked ON decisions (seq) WHERE mark <> '';
CREATE INDEX decisions_prunable ON decisions (time) WHERE has_ticket = 0 AND mark = '';

-- How many of the Decisions that matched each rule carry each mark.
CREATE TABLE marks (
    rule   TEXT NOT NULL PRIMARY KEY,
    rights INTEGER NOT NULL,
    wrongs INTEGER NOT NULL,
    detail TEXT
) WITHOUT ROWID;

CREATE TABLE tickets (
    seq           INTEGER PRIMARY KEY,
    id            TEXT NOT NULL,
    repository    TEXT NOT NULL,
    decision      TEXT NOT NULL,
    created       INTEGER,
    updated       INTEGER,
    ending        TEXT NOT NULL,
    ended         INTEGER,
    status        TEXT NOT NULL,
    hold          TEXT NOT NULL,
    input_tokens  INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    turn_due      INTEGER,
    work_due      INTEGER,
    work_key      TEXT NOT NULL,
    phase         TEXT NOT NULL,
    branch        TEXT NOT NULL,
    pull_url      TEXT NOT NULL,
    title         TEXT NOT NULL,
    note          TEXT NOT NULL,
    message       TEXT NOT NULL,
    detail        TEXT
);
CREATE UNIQUE INDEX tickets_id ON tickets (id);
CREATE INDEX tickets_work_key ON tickets (work_key) WHERE work_key <> '';
CREATE INDEX tickets_live ON tickets (seq) WHERE ending = '';
CREATE INDEX tickets_ended ON tickets (seq) WHERE ending <> '';
CREATE INDEX tickets_waiting ON tickets (seq) WHERE turn_due IS NOT NULL OR work_due IS NOT NULL;

CREATE TABLE mandates (
    ticket         TEXT NOT NULL PRIMARY KEY REFERENCES tickets (id),
    strength       TEXT NOT NULL,
    sender         TEXT NOT NULL,
    sender_login   TEXT NOT NULL,
    source         TEXT NOT NULL,
    thread_id      TEXT NOT NULL,
    trigger_id     TEXT NOT NULL,
    time           INTEGER,
    policy_version TEXT NOT NULL,
    request        TEXT NOT NULL,
    detail         TEXT
);
-- +goose StatementBegin
CREATE TRIGGER mandates_no_update BEFORE UPDATE ON mandates
BEGIN SELECT raise(ABORT, 'a Mandate never changes'); END;
-- +goose StatementEnd
-- +goose StatementBegin
CREATE TRIGGER mandates_no_delete BEFORE DELETE ON mandates
BEGIN SELECT raise(ABORT, 'a Mandate never changes'); END;
-- +goose StatementEnd
-- +goose StatementBegin
CREATE TRIGGER mandates_no_replace BEFORE INSERT ON mandates
WHEN EXISTS (SELECT 1 FROM mandates WHERE ticket = new.ticket)
BEGIN SELECT raise(ABORT, 'a Mandate never changes'); END;
-- +goose StatementEnd

CREATE TABLE subscriptions (
    ticket       TEXT NOT NULL REFERENCES tickets (id),
    position     INTEGER NOT NULL,
    source       TEXT NOT NULL,
    thread_id    TEXT NOT NULL,
    thread       TEXT AS (source || ':' || thread_id),
    context_only INTEGER NOT NULL,
    owed         INTEGER NOT NULL,
    detail       TEXT,
    PRIMARY KEY (ticket, position)
) WITHOUT ROWID;
CREATE INDEX subscriptions_thread ON subscriptions (thread);

CREATE TABLE inputs (
    ticket     TEXT NOT NULL,
    seq        INTEGER NOT NULL,
    kind       TEXT NOT NULL,
    time       INTEGER,
    actor      TEXT NOT NULL,
    thread     TEXT NOT NULL,
    trigger_id TEXT NOT NULL,
    wakes      INTEGER NOT NULL,
    read       INTEGER NOT NULL,
    text       TEXT NOT NULL,
    detail     TEXT
);
CREATE UNIQUE INDEX inputs_identity ON inputs (ticket, seq);
CREATE INDEX inputs_seq ON inputs (seq);
CREATE INDEX inputs_unread ON inputs (ticket, seq) WHERE read = 0;

CREATE TABLE entries (
    seq        INTEGER PRIMARY KEY AUTOINCREMENT,
    ticket     TEXT NOT NULL,
    time       INTEGER,
    role       TEXT NOT NULL,
    tool       TEXT NOT NULL,
    input      INTEGER NOT NULL,
    checkpoint INTEGER NOT NULL,
    text       TEXT NOT NULL,
    state      BLOB,
    detail     TEXT
);
CREATE INDEX entries_ticket ON entries (ticket);
CREATE INDEX entries_timeline ON entries (ticket) WHERE role = 'host';
CREATE INDEX entries_checkpoint ON entries (ticket) WHERE checkpoint = 1 AND role <> 'host';

CREATE TABLE messages (
    seq       INTEGER PRIMARY KEY AUTOINCREMENT,
    key       TEXT NOT NULL,
    ticket    TEXT NOT NULL,
    kind      TEXT NOT NULL,
    source    TEXT NOT NULL,
    thread_id TEXT NOT NULL,
    thread    TEXT AS (source || ':' || thread_id),
    state     TEXT NOT NULL,
    rule      TEXT NOT NULL,
    created   INTEGER,
    due       INTEGER,
    sent_at   INTEGER,
    attempts  INTEGER NOT NULL,
    url       TEXT NOT NULL,
    reason    TEXT NOT NULL,
    text      TEXT NOT NULL,
    -- An attachment may be a patch, which need not be UTF-8.
    attachment_name TEXT,
    attachment      TEXT,
    detail    TEXT
);
CREATE UNIQUE INDEX messages_key ON messages (key);
CREATE INDEX messages_ticket ON messages (ticket);
CREATE INDEX messages_thread ON messages (thread);
CREATE INDEX messages_pending ON messages (seq) WHERE state = 'pending';
CREATE INDEX messages_state ON messages (state) WHERE state <> 'pending';
CREATE INDEX messages_sent ON messages (sent_at) WHERE sent_at IS NOT NULL;
CREATE INDEX messages_prunable ON messages (created) WHERE ticket = '' AND state <> 'pending' AND state <> 'stuck';

CREATE TABLE versions (
    seq    INTEGER PRIMARY KEY,
    time   INTEGER,
    policy TEXT NOT NULL,
    text   TEXT NOT NULL,
    communication_prompt TEXT NOT NULL,
    scope_prompt         TEXT NOT NULL,
    delivery_prompt      TEXT NOT NULL,
    router_prompt        TEXT NOT NULL,
    worker_prompt        TEXT NOT NULL,
    detail TEXT
);

CREATE TABLE rounds (
    pull   TEXT NOT NULL,
    bot    TEXT NOT NULL,
    count  INTEGER NOT NULL,
    told   INTEGER NOT NULL,
    detail TEXT,
    PRIMARY KEY (pull, bot)
) WITHOUT ROWID;

CREATE TABLE tallies (
    hour   INTEGER NOT NULL,
    metric TEXT NOT NULL,
    count  INTEGER NOT NULL,
    detail TEXT,
    PRIMARY KEY (hour, metric)
) WITHOUT ROWID;

CREATE TABLE positions (
    source   TEXT NOT NULL PRIMARY KEY,
    position TEXT NOT NULL,
    detail   TEXT
) WITHOUT ROWID;

CREATE TABLE pins (
    source TEXT NOT NULL,
    login  TEXT NOT NULL,
    id     TEXT NOT NULL,
    detail TEXT,
    PRIMARY KEY (source, login)
) WITHOUT ROWID;

CREATE TABLE rosters (
    source TEXT NOT NULL,
    chat   TEXT NOT NULL,
    detail TEXT,
    PRIMARY KEY (source, chat)
) WITHOUT ROWID;

CREATE TABLE settings (
    id     INTEGER PRIMARY KEY CHECK (id = 1),
    paused INTEGER NOT NULL
);
INSERT INTO settings VALUES (1, 0);

-- +goose Down
DROP TABLE settings;
DROP TABLE rosters;
DROP TABLE pins;
DROP TABLE positions;
DROP TABLE tallies;
DROP TABLE rounds;
DROP TABLE versions;
DROP TABLE messages;
DROP TABLE entries;
DROP TABLE inputs;
DROP TABLE subscriptions;
DROP TABLE mandates;
DROP TABLE tickets;
DROP TABLE marks;
DROP TABLE decisions;
DROP TABLE ticket_grams;
DROP TABLE title_words;
DROP TABLE trigger_words;
DROP TABLE thread_urls;
DROP TABLE threads;
DROP TABLE arrivals;
DROP TABLE runs;
DROP TABLE triggers;
