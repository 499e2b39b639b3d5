-- What keeps one person's refused clicks from flooding the record: see countersign/ledger/refusals.py.
CREATE UNIQUE INDEX refusals_on_a_request ON events (action, actor, (detail ->> 'attempt')) WHERE kind = 'refused';
CREATE INDEX refusals_of_a_person ON events (actor, at) WHERE kind = 'refused';
