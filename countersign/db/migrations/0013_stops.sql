-- A turn that its requester has stopped makes no further call, and starts none: see countersign/ledger/stop.py.
ALTER TABLE turns ADD is_stopped boolean NOT NULL DEFAULT false;

-- The lock lasts until the change commits, so that it falls wholly before or after a Stop.
CREATE FUNCTION guard_stopped_turn() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT is_stopped FROM turns WHERE id = NEW.turn FOR SHARE) THEN
        RAISE operator_intervention USING MESSAGE = format('turn %s has been stopped', NEW.turn);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER no_call_after_stop AFTER INSERT ON actions FOR EACH ROW
    WHEN (NEW.turn IS NOT NULL) EXECUTE FUNCTION guard_stopped_turn();
CREATE TRIGGER no_start_after_stop AFTER UPDATE ON actions FOR EACH ROW
    WHEN (NEW.turn IS NOT NULL AND OLD.state = 'approved' AND NEW.state = 'running')
    EXECUTE FUNCTION guard_stopped_turn();
