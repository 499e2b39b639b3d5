-- An index of the calls that the policy's `totals` count: see countersign/ledger/totals.py.

-- A basis is one way to count one tool's calls: by which `per`, and for how long.
CREATE TABLE total_bases (
    basis text PRIMARY KEY,
    tool text NOT NULL,
    span interval NOT NULL,
    is_filled boolean NOT NULL DEFAULT false,  -- the calls from before it was added have their entries
    retired_at timestamptz  -- when a policy without it took effect
);

CREATE SEQUENCE places_in_line;

CREATE TABLE total_entries (
    action bigint NOT NULL,
    basis text NOT NULL,
    revision integer NOT NULL,
    counts_from timestamptz NOT NULL,
    key text,  -- a digest of the value of `per`; null until a replica that knows the basis has worked it out
    numbers jsonb,
    place bigint,  -- in the line of calls with this key
    PRIMARY KEY (action, basis),
    CONSTRAINT filed_whole CHECK (key IS NULL OR (numbers IS NOT NULL AND place IS NOT NULL))
);
CREATE INDEX entries_by_key ON total_entries (basis, key, counts_from);

-- A call is in every window while it waits, and in none once it is sure not to have run. Otherwise it dates from its start.
CREATE FUNCTION counts_from(call bigint, state text, created_at timestamptz) RETURNS timestamptz
LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN state IN ('pending', 'approved') THEN 'infinity'
        WHEN state IN ('running', 'unknown', 'done', 'handed_over') THEN coalesce(
            (SELECT max(at) FROM events WHERE action = call AND kind IN ('running', 'handed_over')), created_at)
        ELSE '-infinity' END
$$;

-- A trigger, so that a replica with an older policy, or of an older release, cannot leave a call out.
CREATE FUNCTION enter_in_totals() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO total_entries AS entry (action, basis, revision, counts_from)
    SELECT NEW.id, basis, NEW.revision, counts_from(NEW.id, NEW.state, NEW.created_at)
    FROM total_bases WHERE tool = NEW.tool ORDER BY basis
    ON CONFLICT (action, basis) DO UPDATE
    SET revision = excluded.revision, counts_from = excluded.counts_from,
        key = CASE WHEN NEW.arguments::text = OLD.arguments::text THEN entry.key END;
    RETURN NULL;
END $$;
CREATE TRIGGER enter_in_totals AFTER INSERT ON actions FOR EACH ROW EXECUTE FUNCTION enter_in_totals();
CREATE TRIGGER move_in_totals AFTER UPDATE ON actions FOR EACH ROW
    WHEN (NEW.state <> OLD.state OR NEW.revision <> OLD.revision) EXECUTE FUNCTION enter_in_totals();
