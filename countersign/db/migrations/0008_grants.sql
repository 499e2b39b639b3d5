-- An index of the grants that actions hold, and the one count of their uses: see countersign/ledger/grants.py.
CREATE TABLE grants (
    key text PRIMARY KEY,
    action bigint NOT NULL REFERENCES actions,  -- on whose card it was given
    scope text NOT NULL,
    granters text[] NOT NULL,
    calls integer NOT NULL,
    uses bigint[] NOT NULL DEFAULT '{}',
    ends_at timestamptz NOT NULL,
    has_ended boolean NOT NULL,
    CONSTRAINT no_use_beyond_its_count CHECK (cardinality(uses) <= calls)
);
CREATE INDEX standing_grants ON grants (scope) WHERE NOT has_ended;
CREATE INDEX grants_by_end ON grants (ends_at);
CREATE INDEX grants_of_an_action ON grants (action);

-- For the statement that approves or starts a call under grants. The row locks put it before or after a Revoke.
CREATE FUNCTION demand_grants(call bigint, relied_on text[], taken text[], moment timestamptz) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    wanted text;
BEGIN
    FOR wanted IN SELECT unnest(relied_on) ORDER BY 1 LOOP
        UPDATE grants SET uses = CASE WHEN call = ANY(uses) THEN uses ELSE uses || call END
        WHERE key = wanted AND NOT has_ended AND ends_at > moment
          AND (call = ANY(uses) OR key = ANY(taken) AND cardinality(uses) < calls);
        IF NOT FOUND THEN
            RAISE no_data_found USING MESSAGE = format('grant %s does not cover action %s', wanted, call);
        END IF;
    END LOOP;
END $$;

-- A call that has ended may still have a deadline: that of its grant, or of the judgement of its broken glass.
ALTER TABLE actions
    DROP CONSTRAINT nobody_waits_in_silence,
    ADD CONSTRAINT nobody_waits_in_silence CHECK (state NOT IN ('pending', 'unknown') OR due_at IS NOT NULL);
