-- A call need not come from a conversation: see countersign/ledger/origin.py.
-- No column is added, because the release before reads `actions` with prepared `SELECT *` statements.

ALTER TABLE actions
    ALTER conversation DROP NOT NULL,
    ALTER turn DROP NOT NULL,
    ADD CONSTRAINT a_turn_has_its_conversation CHECK ((conversation IS NULL) = (turn IS NULL));

CREATE UNIQUE INDEX calls_of_clients ON actions (call_key) WHERE conversation IS NULL;
