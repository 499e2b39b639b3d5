-- Each wait notes who was behind its holder at the last save: see escalation/people_watch.py.
-- The release before writes only the first four columns. The defaults make its rows look out of date.
ALTER TABLE waits
    ADD people text DEFAULT '',  -- a digest, or null for the requester's own row
    ADD policy text NOT NULL DEFAULT '',
    ADD saved_at timestamptz NOT NULL DEFAULT '-infinity';
CREATE INDEX waits_by_people ON waits (holder, people, saved_at) WHERE people IS NOT NULL;
