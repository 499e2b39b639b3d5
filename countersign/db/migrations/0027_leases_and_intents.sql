-- The session id of the replica that works on a conversation: see countersign/conversations/leases.py.
ALTER TABLE conversations ADD lease_holder bigint;
CREATE INDEX leased_conversations ON conversations (lease_holder) WHERE lease_holder IS NOT NULL;

-- A replica's session holds an advisory lock on its id for as long as it lasts.
CREATE FUNCTION is_session_alive(session_id bigint) RETURNS boolean LANGUAGE sql AS $$
    SELECT session_id IS NOT NULL AND NOT pg_try_advisory_xact_lock_shared(session_id)
$$;

-- Takes the lease if it is free or its holder is gone, and returns whether `holder` has it. It never waits.
CREATE FUNCTION take_lease(wanted text, holder bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF NOT is_session_alive(holder) THEN
        RETURN false;
    END IF;
    PERFORM FROM conversations WHERE id = wanted AND lease_holder IS DISTINCT FROM holder;
    IF NOT FOUND THEN
        RETURN true;
    END IF;
    UPDATE conversations SET lease_holder = holder WHERE id = (
        SELECT id FROM conversations WHERE id = wanted AND NOT is_session_alive(lease_holder)
        FOR NO KEY UPDATE SKIP LOCKED);
    RETURN FOUND;
END $$;

-- Gives the lease back. If `holder` has lost it, the error undoes everything else that the transaction wrote.
CREATE FUNCTION release_lease(held text, holder bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE conversations SET lease_holder = NULL WHERE id = held AND lease_holder IS NOT DISTINCT FROM holder;
    IF NOT FOUND THEN
        RAISE lock_not_available USING MESSAGE = format('the lease on conversation %s was lost', held);
    END IF;
END $$;

-- Opens a conversation's oldest held turn, unless one is open. An edit of the message falls wholly before or after.
CREATE FUNCTION open_next_turn(wanted text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM conversations WHERE id = wanted FOR NO KEY UPDATE;
    IF NOT EXISTS (SELECT FROM turns WHERE conversation = wanted AND state = 'open') THEN
        UPDATE turns SET state = 'open' WHERE id = (
            SELECT id FROM turns WHERE conversation = wanted AND state = 'held' ORDER BY ts LIMIT 1 FOR NO KEY UPDATE);
    END IF;
END $$;

-- Intents to send: see countersign/ledger/intents.py.
ALTER TABLE outbox ADD intent text;
-- The first cards of a request may have been posted since `noted_at`. The row goes once `posts` has them.
CREATE TABLE card_intents (
    subject text PRIMARY KEY,
    token text NOT NULL,
    places text[] NOT NULL,
    noted_at timestamptz NOT NULL DEFAULT now()
);

-- Release 0.1.0 kept no post row for a reply that names requests. With one that has no `ts`, it is looked for in Slack.
INSERT INTO posts (subject, key, channel, digest, tried_at, error, tries)
SELECT 'outbox:' || outbox.id, '0:' || channel, channel, '', coalesce(tried_at, created_at), '', 0
FROM outbox JOIN conversations ON conversations.id = audience, split_part(split_part(audience, ':', 1), '/', 1) AS channel
WHERE kind = 'held' AND sent
ON CONFLICT DO NOTHING;
