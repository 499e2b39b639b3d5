-- Which tools came after their server was first seen, with no admin's Accept: see countersign/ledger/definitions.py.
-- Those that are in use already count as reviewed.
ALTER TABLE definitions ADD COLUMN is_unreviewed boolean NOT NULL DEFAULT false;
UPDATE definitions SET is_unreviewed = true WHERE accepted_at IS NULL;

-- The servers that have listed their tools, even if they had none.
CREATE TABLE listed_servers (name text PRIMARY KEY);
INSERT INTO listed_servers SELECT DISTINCT server FROM definitions;
