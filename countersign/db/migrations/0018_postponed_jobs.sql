-- A job can be postponed by some seconds, and then also goes after the others: see escalation/backlog.py.
CREATE OR REPLACE FUNCTION enqueue(jobs json) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    ids bigint[];
BEGIN
    WITH stored AS (
        INSERT INTO procrastinate_jobs (queue_name, task_name, args, status, worker_id, scheduled_at, priority)
        SELECT queue, task, args, CASE WHEN worker IS NULL THEN 'todo' ELSE 'doing' END::procrastinate_job_status,
               (SELECT id FROM procrastinate_workers WHERE id = worker FOR KEY SHARE),  -- it may be signing off
               now() + make_interval(secs => postponed), CASE WHEN postponed IS NULL THEN 0 ELSE -1 END
        FROM json_to_recordset(jobs) AS job(queue text, task text, args jsonb, worker bigint, postponed float)
        RETURNING id)
    SELECT coalesce(array_agg(id ORDER BY id), '{}') INTO ids FROM stored;
    RETURN ids;
END $$;
