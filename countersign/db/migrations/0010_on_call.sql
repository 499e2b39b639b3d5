-- PagerDuty's last answer for each schedule, so that it serves every replica and outlasts a restart.
CREATE TABLE on_call (
    schedule text PRIMARY KEY,
    emails text[] NOT NULL DEFAULT '{}',
    read_at timestamptz,  -- null if PagerDuty has never answered
    ends_at timestamptz,  -- the next handover, if it named one
    outage uuid  -- set once the admins have been told that the answer has lapsed
);
