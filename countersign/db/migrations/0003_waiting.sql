-- The lookups behind each writing call that is sent and has no sure outcome yet: see countersign/calls/lookups.py.
CREATE TABLE lookups_in_flight (
    action bigint NOT NULL,
    key text NOT NULL
);
CREATE INDEX in_flight_by_key ON lookups_in_flight (key);
CREATE INDEX in_flight_by_action ON lookups_in_flight (action);

-- An approved call that the pause holds has a deadline too, and can be cancelled or lapse.
ALTER TABLE actions
    DROP CONSTRAINT nobody_waits_in_silence,
    ADD CONSTRAINT nobody_waits_in_silence
        CHECK (state = 'approved' OR (state IN ('pending', 'unknown')) = (due_at IS NOT NULL));
UPDATE actions SET due_at = now() + interval '1 hour' WHERE state = 'approved' AND EXISTS (SELECT FROM pause);

CREATE OR REPLACE FUNCTION guard_action() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    was text := CASE TG_OP WHEN 'INSERT' THEN 'new' ELSE OLD.state END;
BEGIN
    IF was <> NEW.state AND NOT NEW.state = ANY (CASE was
        WHEN 'new' THEN ARRAY['approved', 'pending', 'denied', 'shadowed']
        WHEN 'pending' THEN ARRAY['approved', 'rejected', 'answered', 'withdrawn', 'expired', 'denied']
        WHEN 'approved' THEN ARRAY['running', 'denied', 'pending', 'withdrawn', 'expired']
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
