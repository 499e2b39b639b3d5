-- Set when a job stopped short with all its tries noted in `posts`, so that the next need not look before it posts.
ALTER TABLE outbox ADD COLUMN is_accounted_for boolean NOT NULL DEFAULT false;

-- How replicas share a rate limit of Slack's: see bot/slack/pacer.py. Losing these rows costs a 429.
CREATE UNLOGGED TABLE slack_lanes (
    lane text PRIMARY KEY,  -- a method, or a method and a channel
    next_at timestamptz NOT NULL,
    turns integer NOT NULL DEFAULT 0  -- since its last 429
);

CREATE UNLOGGED TABLE slack_line (
    lane text NOT NULL,
    ticket text NOT NULL,  -- one to a message, however often it changes
    urgency integer NOT NULL,
    since timestamptz NOT NULL,
    counts_until timestamptz NOT NULL,  -- so that a job that never comes back holds up nobody
    PRIMARY KEY (lane, ticket)
);

-- Books the lane's next turn, if the caller's would come within `reach` seconds. Otherwise it keeps the caller's place.
-- `seconds` is how long until the booked turn, or until the caller should ask again.
CREATE FUNCTION take_slack_turn(
    its_lane text, its_ticket text, its_urgency integer, gap float, reach float, OUT is_booked boolean, OUT seconds float
) LANGUAGE plpgsql AS $$
DECLARE
    state slack_lanes;
    moment timestamptz;
    waits_since timestamptz;
    ahead integer;
BEGIN
    INSERT INTO slack_lanes VALUES (its_lane, now())
    ON CONFLICT (lane) DO UPDATE SET lane = excluded.lane RETURNING * INTO state;
    moment := clock_timestamp();
    -- Slack's figures are floors, so a lane that meets no 429 speeds up.
    gap := gap * 0.9 ^ least(greatest(state.turns - 10, 0), 100);
    SELECT coalesce(min(since), moment) INTO waits_since FROM slack_line
    WHERE lane = its_lane AND ticket = its_ticket AND counts_until > moment - interval '1 minute';
    SELECT count(*) INTO ahead FROM slack_line
    WHERE lane = its_lane AND counts_until > moment AND (urgency, since) < (its_urgency, waits_since)
      AND ticket IS DISTINCT FROM its_ticket;
    seconds := greatest(extract(epoch FROM state.next_at - moment), 0);
    is_booked := seconds + ahead * gap <= reach;
    IF is_booked THEN
        UPDATE slack_lanes SET next_at = moment + make_interval(secs => seconds + gap), turns = turns + 1
        WHERE lane = its_lane;
    ELSE  -- those far back look again now and then, since the line may move faster
        seconds := least(seconds + ahead * gap - reach, 10 + ahead / 10.0) + 0.05;
    END IF;
    IF its_ticket IS NOT NULL THEN  -- even when booked, so that a 429 does not send it to the back
        INSERT INTO slack_line
        VALUES (its_lane, its_ticket, its_urgency, waits_since,
                moment + make_interval(secs => CASE WHEN is_booked THEN 0 ELSE seconds + 2 END))
        ON CONFLICT (lane, ticket) DO UPDATE
        SET urgency = excluded.urgency, since = excluded.since, counts_until = excluded.counts_until;
    END IF;
END $$;

CREATE FUNCTION hold_slack_lane(its_lane text, seconds float) RETURNS void LANGUAGE sql AS $$
    INSERT INTO slack_lanes VALUES (its_lane, now() + make_interval(secs => seconds))
    ON CONFLICT (lane) DO UPDATE SET next_at = greatest(slack_lanes.next_at, excluded.next_at), turns = 0;
    DELETE FROM slack_line WHERE (lane, ticket) IN (
        SELECT lane, ticket FROM slack_line WHERE counts_until < now() - interval '1 minute' FOR UPDATE SKIP LOCKED);
    DELETE FROM slack_lanes WHERE lane IN (
        SELECT lane FROM slack_lanes WHERE next_at < now() - interval '1 hour' FOR UPDATE SKIP LOCKED);
$$;
