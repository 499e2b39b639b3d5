-- The hash chain over the events: see docs/record.md. Writers know nothing of it, so it covers an older release's too.

-- Ids commit out of order, so "above the last one sealed" would miss some.
CREATE TABLE unsealed (event bigint PRIMARY KEY);

CREATE FUNCTION await_seal() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO unsealed VALUES (NEW.id) ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
CREATE TRIGGER await_seal AFTER INSERT ON events FOR EACH ROW EXECUTE FUNCTION await_seal();
INSERT INTO unsealed SELECT id FROM events;

CREATE TABLE seals (
    position bigint PRIMARY KEY,
    event bigint NOT NULL UNIQUE,  -- no foreign key, which would lock the event's row
    sealed_at timestamptz NOT NULL,
    tool text,  -- of a `proposed` event's action
    salt bytea,  -- erased with the content, so that no guess at it can be checked
    commitment bytea,
    previous bytea NOT NULL,
    hash bytea NOT NULL
);

CREATE TABLE seal_checkpoints (
    key text NOT NULL,
    at timestamptz NOT NULL,
    line text NOT NULL,
    PRIMARY KEY (key, at)
);

-- It waits for a sealer that has read the content, and whose salt is not committed yet.
CREATE FUNCTION erase_salt() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('sealing', 0));
    UPDATE seals SET salt = NULL WHERE event = NEW.id;
    RETURN NULL;
END $$;
CREATE TRIGGER erase_salt AFTER UPDATE ON events FOR EACH ROW WHEN (NEW.content IS NULL) EXECUTE FUNCTION erase_salt();

CREATE FUNCTION keep_seals() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'UPDATE' AND TG_TABLE_NAME = 'seals' THEN
        OLD.salt := NULL;
        IF OLD::text = NEW::text THEN
            RETURN NEW;
        END IF;
    END IF;
    RAISE check_violation USING MESSAGE = 'seals are append-only';
END $$;
CREATE TRIGGER keep_seals BEFORE UPDATE OR DELETE ON seals FOR EACH ROW EXECUTE FUNCTION keep_seals();
CREATE TRIGGER keep_all_seals BEFORE TRUNCATE ON seals EXECUTE FUNCTION keep_seals();
CREATE TRIGGER keep_checkpoints BEFORE UPDATE OR DELETE OR TRUNCATE ON seal_checkpoints EXECUTE FUNCTION keep_seals();
