-- Running sums, so that a total costs the same however many calls it holds: see countersign/ledger/running_sums.py.

-- Entries made by the old rules may hold negative numbers and lack those given as text. They are made again from the
-- record before a policy takes effect.
TRUNCATE total_entries, total_bases;

-- A batch has a row for each of its keys. Part 0 is made by the trigger, and the others when it is filed.
ALTER TABLE total_entries
    ADD COLUMN part integer NOT NULL DEFAULT 0,
    ADD COLUMN filed_as text,  -- a digest of the keys and numbers of all parts
    DROP CONSTRAINT total_entries_pkey,
    ADD PRIMARY KEY (action, basis, part);
CREATE INDEX entries_in_line ON total_entries (basis, key, place) WHERE counts_from = 'infinity';

CREATE OR REPLACE FUNCTION enter_in_totals() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO total_entries AS entry (action, basis, revision, counts_from)
    SELECT NEW.id, basis, NEW.revision, counts_from(NEW.id, NEW.state, NEW.created_at)
    FROM total_bases WHERE tool = NEW.tool ORDER BY basis
    ON CONFLICT (action, basis, part) DO UPDATE
    SET revision = excluded.revision, counts_from = excluded.counts_from,
        key = CASE WHEN NEW.arguments::text = OLD.arguments::text THEN entry.key END;
    IF FOUND AND TG_OP = 'UPDATE' THEN
        IF NEW.arguments::text = OLD.arguments::text THEN
            UPDATE total_entries SET revision = NEW.revision, counts_from = counts_from(NEW.id, NEW.state, NEW.created_at)
            WHERE action = NEW.id AND part > 0;
        ELSE
            DELETE FROM total_entries WHERE action = NEW.id AND part > 0;
        END IF;
    END IF;
    RETURN NULL;
END $$;

-- What the entries of a key came to when they were last summed, in the window that began at `since`.
CREATE TABLE total_sums (
    basis text NOT NULL,
    key text NOT NULL,
    since timestamptz NOT NULL,
    started jsonb NOT NULL,
    waiting jsonb NOT NULL,
    PRIMARY KEY (basis, key)
);

-- How the entries have changed since then. Writers only append, so they never wait for each other here.
CREATE TABLE total_changes (
    basis text NOT NULL,
    key text NOT NULL,
    counts_from timestamptz NOT NULL,
    sign smallint NOT NULL,
    numbers jsonb NOT NULL
);
CREATE INDEX changes_by_key ON total_changes (basis, key);

CREATE FUNCTION note_total_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO total_changes
    SELECT * FROM (VALUES (OLD.basis, OLD.key, OLD.counts_from, -1, OLD.numbers),
                          (NEW.basis, NEW.key, NEW.counts_from, 1, NEW.numbers)) change(basis, key, counts_from)
    WHERE key IS NOT NULL AND counts_from > '-infinity';
    RETURN NULL;
END $$;
CREATE TRIGGER note_added AFTER INSERT ON total_entries FOR EACH ROW
    WHEN (NEW.key IS NOT NULL) EXECUTE FUNCTION note_total_change();
CREATE TRIGGER note_changed AFTER UPDATE ON total_entries FOR EACH ROW
    WHEN ((NEW.key, NEW.counts_from, NEW.numbers) IS DISTINCT FROM (OLD.key, OLD.counts_from, OLD.numbers))
    EXECUTE FUNCTION note_total_change();
-- Only an edited batch loses rows while it waits. Whatever deletes other entries deletes their sums too.
CREATE TRIGGER note_removed AFTER DELETE ON total_entries FOR EACH ROW
    WHEN (OLD.part > 0 AND OLD.counts_from = 'infinity') EXECUTE FUNCTION note_total_change();
