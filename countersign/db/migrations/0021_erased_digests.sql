-- A digest of erased content would confirm a guess at that content, so a purge removes these too.
CREATE FUNCTION erase_digests(calls bigint[]) RETURNS void LANGUAGE sql AS $$
    -- The key of a call at /mcp begins with a digest of the call. One that begins with "key" is of an Idempotency-Key.
    UPDATE actions SET call_key = 'erased:' || id
    WHERE id = ANY(calls) AND conversation IS NULL AND call_key NOT LIKE 'key%';
    -- Of the text of its cards and replies.
    UPDATE posts SET digest = '' WHERE subject = ANY(ARRAY(SELECT 'A-' || unnest(calls))) AND digest <> '';
$$;

CREATE FUNCTION erase_digests_of_messages(thread text) RETURNS void LANGUAGE sql AS $$
    -- Such a key ends with a digest of an edited message.
    UPDATE outbox SET key = 'edited:erased:' || id WHERE audience = thread AND key LIKE 'edited:%';
    UPDATE posts SET digest = '' WHERE subject = ANY(ARRAY(SELECT 'outbox:' || id FROM outbox WHERE audience = thread));
$$;

-- What earlier purges left.
SELECT erase_digests(array_agg(id)) FROM actions WHERE record::text LIKE '%"is_erased":true%' AND arguments::text = '{}';
UPDATE actions SET record = regexp_replace(record::text, ',"fingerprint":"[0-9a-f]*"', '')::json
WHERE conversation IS NULL AND arguments::text = '{}' AND record::text LIKE '%"is_erased":true%';
SELECT erase_digests_of_messages(audience) FROM outbox
GROUP BY audience HAVING bool_and(text = '' AND sent);
