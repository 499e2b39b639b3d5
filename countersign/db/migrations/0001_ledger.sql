-- Tables keep `json`, not `jsonb`, so that arguments come back exactly as they were approved: key order, 1.0 and all.

CREATE TABLE conversations (
    id text PRIMARY KEY,  -- "<channel>:<thread ts>", also the LangGraph thread id
    requester text NOT NULL,
    working_ts text,  -- the "Working on it" message, while one is up
    vault json NOT NULL DEFAULT '[]',  -- the values behind its masks: config.vault.Entry
    created_at timestamptz NOT NULL
);

-- What people wrote. Each message is one turn of its conversation.
CREATE TABLE turns (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    conversation text NOT NULL REFERENCES conversations,
    ts text NOT NULL,
    requester text NOT NULL,
    text text NOT NULL,
    state text NOT NULL CHECK (state IN ('held', 'open', 'closed')),
    received_at timestamptz NOT NULL,
    steps json[] NOT NULL DEFAULT '{}',  -- what the agent noted for the trace, a list for each run; never content
    UNIQUE (conversation, ts)  -- so a redelivered event starts nothing
);
CREATE UNIQUE INDEX one_open_turn ON turns (conversation) WHERE state = 'open';
CREATE INDEX recent_turns ON turns (requester, received_at);

-- The model's messages behind the actions of turns that are open: see agent/journal.py.
CREATE TABLE journal (
    turn bigint NOT NULL,
    message_id text NOT NULL,
    format text NOT NULL,
    message bytea NOT NULL,
    PRIMARY KEY (turn, message_id)
);

-- What the bot has to say, apart from cards.
CREATE TABLE outbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    audience text NOT NULL,  -- a conversation, a user id, or 'admins'
    key text NOT NULL,
    kind text NOT NULL CHECK (kind IN ('answer', 'notice', 'held')),
    text text NOT NULL,
    tried_at timestamptz,  -- set before the first try, so that a later one knows to look before it posts
    sent boolean NOT NULL DEFAULT false,
    UNIQUE (audience, key)  -- so a repeated job says nothing twice
);

CREATE TABLE policies (
    digest text PRIMARY KEY,
    source text NOT NULL,
    first_seen_at timestamptz NOT NULL
);

CREATE SEQUENCE action_ids START 1001;

CREATE TABLE actions (
    id bigint PRIMARY KEY,
    conversation text NOT NULL REFERENCES conversations,
    turn bigint NOT NULL REFERENCES turns,
    call_key text NOT NULL,  -- the model's message id and call id
    requester text NOT NULL,
    tool text NOT NULL,
    arguments json NOT NULL,
    state text NOT NULL,
    revision integer NOT NULL,
    version integer NOT NULL,  -- every save names the version it read, so of two racing saves one loses
    policy text NOT NULL REFERENCES policies,
    created_at timestamptz NOT NULL,
    due_at timestamptz,
    writes boolean NOT NULL DEFAULT true,  -- false if its server calls the tool read-only
    was_right boolean,  -- what people made of the call, once they have
    graded_at timestamptz,
    record json NOT NULL,  -- the rest of approvals.action.Action: reviews, votes, notices, the outcome
    UNIQUE (conversation, call_key),
    CONSTRAINT nobody_waits_in_silence CHECK ((state IN ('pending', 'unknown')) = (due_at IS NOT NULL))
);
CREATE INDEX due_actions ON actions (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX actions_of_a_turn ON actions (turn);
CREATE INDEX recent_calls ON actions (requester, tool, created_at);
CREATE INDEX graded_calls ON actions (tool, graded_at) WHERE graded_at IS NOT NULL;
CREATE INDEX approved_calls ON actions (requester) WHERE state = 'approved';
CREATE INDEX settled_requests ON actions (requester, id)
    WHERE graded_at IS NOT NULL OR state IN ('expired', 'withdrawn', 'denied');
CREATE INDEX open_requests ON actions (requester, id) WHERE state IN ('pending', 'unknown');

-- An index of who can act on what now, rewritten with each save of the action.
CREATE TABLE waits (
    action bigint NOT NULL,
    holder text NOT NULL,  -- a role, a user id or an email
    urgent_at timestamptz NOT NULL,
    not_for text[] NOT NULL
);
CREATE INDEX waits_by_urgency ON waits (holder, urgent_at, action) INCLUDE (not_for);
CREATE INDEX waits_of_an_action ON waits (action);

CREATE TABLE absences (
    absent text PRIMARY KEY,
    delegate text NOT NULL CHECK (delegate <> absent),
    until timestamptz NOT NULL
);

-- While it has its one row, no writing tool starts.
CREATE TABLE pause (is_on boolean PRIMARY KEY DEFAULT true CHECK (is_on));

CREATE TABLE events (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    action bigint REFERENCES actions,
    version integer,
    at timestamptz NOT NULL,
    kind text NOT NULL,
    state text,  -- the action's, after the event
    actor text NOT NULL,
    role text NOT NULL,
    policy text NOT NULL REFERENCES policies,
    detail json NOT NULL,
    content json  -- arguments and people's words: the only part that may be erased
);
CREATE INDEX events_of_an_action ON events (action, id);
CREATE INDEX decisions_of_a_person ON events (actor, id) WHERE kind IN ('voted', 'rejected', 'answered');
CREATE INDEX events_by_time ON events (at);

-- The mode of each tool that has `autonomy`.
CREATE TABLE standings (
    tool text PRIMARY KEY,
    mode text NOT NULL,
    start_mode text NOT NULL,
    fingerprint text NOT NULL,
    history_since timestamptz NOT NULL,
    mode_since timestamptz NOT NULL,
    asked_since timestamptz NOT NULL
);

CREATE TABLE proposals (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tool text NOT NULL,
    mode text NOT NULL,
    higher text NOT NULL,
    evidence json NOT NULL,
    state text NOT NULL DEFAULT 'open' CHECK (state IN ('open', 'granted', 'declined', 'lapsed')),
    decided_by text NOT NULL DEFAULT '',
    decided_at timestamptz
);
CREATE UNIQUE INDEX one_open_proposal ON proposals (tool) WHERE state = 'open';

-- What was sent outside. A row is written before the send, so that after a crash we know to look before sending again.
CREATE TABLE posts (
    subject text NOT NULL,
    key text NOT NULL,
    channel text NOT NULL,
    ts text,
    digest text NOT NULL,
    tried_at timestamptz NOT NULL,
    error text NOT NULL,
    tries integer NOT NULL,
    PRIMARY KEY (subject, key)
);

CREATE FUNCTION guard_action() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    was text := CASE TG_OP WHEN 'INSERT' THEN 'new' ELSE OLD.state END;
BEGIN
    IF was <> NEW.state AND NOT NEW.state = ANY (CASE was
        WHEN 'new' THEN ARRAY['approved', 'pending', 'denied', 'shadowed']
        WHEN 'pending' THEN ARRAY['approved', 'rejected', 'answered', 'withdrawn', 'expired', 'denied']
        WHEN 'approved' THEN ARRAY['running', 'denied', 'pending']
        WHEN 'running' THEN ARRAY['done', 'failed', 'unknown']
        WHEN 'unknown' THEN ARRAY['done', 'failed']
        ELSE ARRAY[]::text[] END)
    THEN
        RAISE check_violation USING MESSAGE = format('action %s cannot go from %s to %s', NEW.id, was, NEW.state);
    END IF;
    IF was IN ('pending', 'approved', 'running', 'unknown') AND (NEW.tool <> OLD.tool OR (
        NEW.arguments::text <> OLD.arguments::text AND NOT (was = 'pending' AND NEW.revision > OLD.revision)))
    THEN
        RAISE check_violation USING MESSAGE = format('the call of action %s changes only by a revision', NEW.id);
    END IF;
    IF was = 'approved' AND NEW.state = 'running' AND NEW.writes AND EXISTS (SELECT FROM pause) THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'the agent is paused';
    END IF;
    -- This runs at the end of the statement, which writes the action and its events together.
    IF was <> NEW.state AND NOT EXISTS (
        SELECT FROM events WHERE action = NEW.id AND version = NEW.version AND state = NEW.state)
    THEN
        RAISE check_violation USING MESSAGE = format('action %s became %s with no audit event', NEW.id, NEW.state);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER guard_action AFTER INSERT OR UPDATE ON actions FOR EACH ROW EXECUTE FUNCTION guard_action();

-- For the statement that opens a request. The lock lasts until it commits, so parallel calls are all counted.
CREATE FUNCTION demand_room(newcomer bigint, person text, most integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('requests of ' || person, 0));
    IF most <= (SELECT count(*) FROM actions
                WHERE requester = person AND state IN ('pending', 'unknown') AND id <> newcomer)
    THEN
        RAISE program_limit_exceeded USING MESSAGE = 'too many open requests';
    END IF;
END $$;

CREATE FUNCTION keep_events() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'UPDATE' AND NEW.content IS NULL THEN
        OLD.content := NULL;
        IF OLD::text = NEW::text THEN
            RETURN NEW;
        END IF;
    END IF;
    RAISE check_violation USING MESSAGE = 'audit events are append-only';
END $$;
CREATE TRIGGER keep_events BEFORE UPDATE OR DELETE ON events FOR EACH ROW EXECUTE FUNCTION keep_events();
CREATE TRIGGER keep_all_events BEFORE TRUNCATE ON events EXECUTE FUNCTION keep_events();

-- Lets one statement make a change and enqueue the jobs that follow from it. Returns their ids, in order.
-- A job that names a worker is stored as taken by it: see approvals/head_start.py.
CREATE FUNCTION enqueue(jobs json) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    ids bigint[];
BEGIN
    WITH stored AS (
        INSERT INTO procrastinate_jobs (queue_name, task_name, args, status, worker_id)
        SELECT queue, task, args, CASE WHEN worker IS NULL THEN 'todo' ELSE 'doing' END::procrastinate_job_status,
               (SELECT id FROM procrastinate_workers WHERE id = worker FOR KEY SHARE)  -- it may be signing off
        FROM json_to_recordset(jobs) AS job(queue text, task text, args jsonb, worker bigint)
        RETURNING id)
    SELECT coalesce(array_agg(id ORDER BY id), '{}') INTO ids FROM stored;
    RETURN ids;
END $$;
