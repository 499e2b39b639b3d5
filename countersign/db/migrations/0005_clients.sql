-- Personal tokens, and the tokens of clients once they are revoked. A token itself is never stored.
CREATE TABLE tokens (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest text NOT NULL UNIQUE,
    holder text NOT NULL,  -- a user id, or "client:NAME"
    label text NOT NULL,
    created_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    revoked_at timestamptz
);
CREATE INDEX tokens_of_a_holder ON tokens (holder);

-- What a client's call came to, and whether its caller has had that.
CREATE TABLE answers (
    action bigint PRIMARY KEY REFERENCES actions,
    result text,  -- the MCP result as JSON, whole
    collected_at timestamptz
);

-- A call that its caller runs has a deadline while it runs, and a waiting one still must.
ALTER TABLE actions
    DROP CONSTRAINT nobody_waits_in_silence,
    ADD CONSTRAINT nobody_waits_in_silence
        CHECK (state IN ('approved', 'running') OR (state IN ('pending', 'unknown')) = (due_at IS NOT NULL));

-- Wakes the callers that are held, on whichever replica: see gateway/watch.py.
CREATE FUNCTION announce_action() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('actions', NEW.id::text);
    RETURN NULL;
END $$;
CREATE TRIGGER announce_action AFTER UPDATE ON actions FOR EACH ROW
    WHEN (NEW.conversation IS NULL AND (NEW.state <> 'running' OR NEW.due_at IS NOT NULL))
    EXECUTE FUNCTION announce_action();

CREATE OR REPLACE FUNCTION guard_action() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    was text := CASE TG_OP WHEN 'INSERT' THEN 'new' ELSE OLD.state END;
BEGIN
    IF was <> NEW.state AND NOT NEW.state = ANY (CASE was
        WHEN 'new' THEN ARRAY['approved', 'pending', 'denied', 'shadowed']
        WHEN 'pending' THEN ARRAY['approved', 'rejected', 'answered', 'withdrawn', 'expired', 'denied']
        WHEN 'approved' THEN ARRAY['running', 'handed_over', 'denied', 'pending', 'withdrawn', 'expired']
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
    IF was = 'approved' AND NEW.state IN ('running', 'handed_over') AND NEW.writes AND EXISTS (SELECT FROM pause) THEN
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
