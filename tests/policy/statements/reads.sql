SELECT 1
select * from orders;
SELECT id, total FROM orders WHERE status = 'paid' ORDER BY placed DESC LIMIT 10
SELECT count(*) FROM orders
SELECT count(DISTINCT customer_id) FROM public.orders
SELECT status, sum(total), avg(total), min(total), max(total) FROM orders GROUP BY status HAVING count(*) > 0
SELECT o.id, c.name FROM orders o JOIN customers c ON c.id = o.customer_id
SELECT * FROM orders o LEFT JOIN customers c ON (c.id = o.customer_id) WHERE c.id IS NULL
SELECT * FROM orders FULL OUTER JOIN customers USING (id)
SELECT * FROM orders NATURAL JOIN staff
SELECT * FROM orders CROSS JOIN staff
SELECT o.* FROM orders AS o, customers AS c WHERE o.customer_id = c.id
SELECT * FROM customers c, LATERAL (SELECT * FROM orders WHERE customer_id = c.id LIMIT 1) o
SELECT o.total FROM customers c LEFT JOIN LATERAL (SELECT total FROM orders) o ON true
SELECT DISTINCT city FROM customers
SELECT DISTINCT ON (customer_id) * FROM orders ORDER BY customer_id, placed DESC NULLS LAST
SELECT * FROM orders OFFSET 5 LIMIT 5
SELECT * FROM orders ORDER BY id FETCH FIRST 3 ROWS WITH TIES
SELECT * FROM orders LIMIT ALL
SELECT * FROM ONLY orders
SELECT * FROM orders TABLESAMPLE SYSTEM (10)
SELECT * FROM paid
SELECT * FROM sales
TABLE orders
VALUES (1, 'a'), (2, 'b')
SELECT * FROM (VALUES (1, 'a')) AS v (n, letter)
(SELECT id FROM orders) UNION ALL (SELECT id FROM staff) ORDER BY 1
SELECT id FROM orders INTERSECT SELECT id FROM staff
SELECT id FROM orders EXCEPT SELECT id FROM staff
WITH big AS (SELECT * FROM orders WHERE total > 50) SELECT count(*) FROM big
WITH a AS MATERIALIZED (SELECT 1 AS n), b (m) AS (SELECT n FROM a) SELECT * FROM b
WITH RECURSIVE chain AS (SELECT * FROM staff UNION ALL SELECT s.* FROM staff s JOIN chain ON s.boss = chain.id) SELECT * FROM chain
WITH RECURSIVE t (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t WHERE n < 3) CYCLE n SET looped USING trail SELECT * FROM t
SELECT * FROM orders WHERE id IN (1, 2) AND status NOT IN ('void')
SELECT * FROM orders WHERE customer_id IN (SELECT id FROM customers)
SELECT * FROM customers c WHERE NOT EXISTS (SELECT 1 FROM orders WHERE customer_id = c.id)
SELECT * FROM orders WHERE total > ALL (SELECT 1)
SELECT * FROM orders WHERE id = ANY (ARRAY[1, 2])
SELECT * FROM orders WHERE id <> ALL (ARRAY[3])
SELECT * FROM orders WHERE total BETWEEN 1 AND 500 OR (status = 'a' AND NOT (id = 2))
SELECT * FROM orders WHERE (id, status) = (1, 'paid')
SELECT * FROM orders WHERE status IS DISTINCT FROM 'paid'
SELECT * FROM orders WHERE note LIKE '%delete%' OR note ILIKE 'DROP TABLE%'
SELECT * FROM orders WHERE note SIMILAR TO '(a|b)%'
SELECT * FROM orders WHERE note ~* '^a\s' AND note !~ 'x'
SELECT * FROM orders WHERE note LIKE 'a!%' ESCAPE '!'
SELECT * FROM orders WHERE note LIKE 'a\%' ESCAPE '\'
SELECT 'it''s; DELETE FROM orders'
SELECT $$; DELETE FROM orders$$, $tag$ $$ $tag$
SELECT E'a\nb', B'101', X'1F'
SELECT E'it\'s'
SELECT U&'\0041'
SELECT 1 -- ; DELETE FROM orders
/* DELETE FROM orders; */ SELECT 1
/* a /* nested */ comment */ SELECT 1
SELECT 1; SELECT 2;
SELECT "Pay", "이름", 이름 AS 성명 FROM staff WHERE name = '김지우'
SELECT id AS "delete", total AS "update" FROM orders
SELECT CASE WHEN total > 1 THEN 'big' ELSE 'small' END FROM orders
SELECT CASE status WHEN 'paid' THEN (1) ELSE (0) END FROM orders
SELECT coalesce(note, ''), nullif(total, 0), greatest(1, 2), least(1, 2) FROM orders
SELECT total::int, CAST(total AS numeric(10, 2)), note::varchar(3) FROM orders
SELECT round(total * 1.1, 2), ceil(total), floor(total), abs(-total), total % 3, 2 ^ 3, .5, 1e3 FROM orders
SELECT lower(name), upper(name), length(name), initcap(name), name || '!' FROM customers
SELECT trim(BOTH ' ' FROM name), substring(name FROM 1 FOR 2), position('i' IN name) FROM customers
SELECT split_part(email, '@', 2), left(name, 1), right(name, 1), lpad(name, 5, '*') FROM customers
SELECT regexp_replace(email, '@.*', ''), replace(name, 'K', 'G'), md5(email) FROM customers
SELECT concat_ws(' ', name, city), format('%s!', name) FROM customers
SELECT name FROM customers ORDER BY name COLLATE "C"
SELECT pg_catalog.lower(name) FROM customers
SELECT string_agg(name, ', ' ORDER BY name), array_agg(DISTINCT city) FROM customers
SELECT count(*) FILTER (WHERE status = 'paid'), bool_or(total > 1) FROM orders
SELECT percentile_cont(0.95) WITHIN GROUP (ORDER BY total), mode() WITHIN GROUP (ORDER BY status) FROM orders
SELECT stddev(total), variance(total), corr(total, id) FROM orders
SELECT row_number() OVER (PARTITION BY customer_id ORDER BY placed), rank() OVER (ORDER BY total) FROM orders
SELECT sum(total) OVER (ORDER BY placed ROWS BETWEEN 6 PRECEDING AND CURRENT ROW) FROM orders
SELECT lag(total) OVER w, ntile(4) OVER w FROM orders WINDOW w AS (ORDER BY id)
SELECT status, sum(total) FROM orders GROUP BY ROLLUP (status)
SELECT status, id FROM orders GROUP BY CUBE (status, id)
SELECT status, grouping(status) FROM orders GROUP BY GROUPING SETS ((status), ())
SELECT now(), current_date, current_timestamp, localtimestamp
SELECT current_user, session_user, current_database(), current_schema(), version()
SELECT * FROM orders WHERE placed > now() - interval '7 days'
SELECT date_trunc('month', placed) AS month, count(*) FROM orders GROUP BY 1 ORDER BY 1
SELECT extract(epoch FROM placed), date_part('dow', placed), age(placed), date(placed) FROM orders
SELECT to_char(placed AT TIME ZONE 'Asia/Seoul', 'YYYY-MM-DD') FROM orders
SELECT DATE '2026-01-01', TIMESTAMP '2026-01-01 10:00', to_date('2026', 'YYYY'), to_timestamp(0)
SELECT (joined, joined + 1) OVERLAPS (DATE '2026-01-01', DATE '2026-02-01') FROM customers
SELECT * FROM orders WHERE tstzrange('2026-01-01', '2027-01-01') @> placed
SELECT day::date FROM generate_series(DATE '2026-01-01', DATE '2026-01-03', interval '1 day') AS day
SELECT g.n FROM generate_series(1, 3) AS g (n)
SELECT profile->>'tier', profile->'likes'->0, profile #>> '{likes,0}' FROM customers
SELECT * FROM customers WHERE profile @> '{"tier": "gold"}' AND profile ? 'tier'
SELECT profile['tier'] FROM customers
SELECT e.key, e.value FROM customers, jsonb_each(profile) e
SELECT jsonb_array_length(profile->'likes'), jsonb_pretty(profile), jsonb_typeof(profile) FROM customers
SELECT json_agg(o), jsonb_build_object('n', count(*)) FROM orders o
SELECT row_to_json(c), to_jsonb(c) FROM customers c
SELECT * FROM jsonb_to_recordset('[{"a": 1}]') AS r (a int)
SELECT jsonb_path_query(profile, '$.likes[*]') FROM customers
SELECT tags[1], tags[1:2], cardinality(tags), array_length(tags, 1), array_to_string(tags, ',') FROM customers
SELECT * FROM customers WHERE 'vip' = ANY (tags) AND tags && ARRAY['vip']
SELECT tag FROM customers, unnest(tags) AS tag
SELECT t.tag, t.n FROM customers, unnest(tags) WITH ORDINALITY AS t (tag, n)
SELECT ARRAY(SELECT id FROM orders), ROW(1, 2)
SELECT (c).name FROM customers c
SELECT * FROM orders WHERE to_tsvector('english', note) @@ to_tsquery('english', 'note')
SELECT * FROM orders ORDER BY random() LIMIT 1
SELECT gen_random_uuid()
SELECT vat(total) FROM orders
SELECT to_ascii('a', 'LATIN1')
SELECT '10.0.0.1'::inet << '10.0.0.0/8'::cidr
SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'
SELECT column_name, data_type FROM information_schema.columns WHERE table_name = 'orders' ORDER BY ordinal_position
SELECT pid, state, now() - query_start AS running, left(query, 50) FROM pg_stat_activity WHERE pid <> pg_backend_pid()
SELECT pid, pg_blocking_pids(pid) FROM pg_stat_activity WHERE wait_event_type = 'Lock'
SELECT relation::regclass, mode, granted FROM pg_locks
SELECT relname, n_dead_tup, last_autovacuum FROM pg_stat_user_tables ORDER BY 2 DESC
SELECT pg_size_pretty(pg_total_relation_size('orders')), pg_database_size(current_database())
SELECT indexname, indexdef FROM pg_indexes WHERE tablename = 'orders'
SELECT a.attname, pg_catalog.format_type(a.atttypid, a.atttypmod) FROM pg_catalog.pg_attribute a WHERE a.attrelid = 'orders'::regclass
SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'orders'::regclass
SELECT relname FROM pg_class WHERE relname OPERATOR(pg_catalog.~) '^orders$'
SELECT pg_get_functiondef('vat'::regproc)
SELECT pg_get_serial_sequence('orders', 'id')
SELECT client_addr, pg_wal_lsn_diff(pg_current_wal_lsn(), replay_lsn) FROM pg_stat_replication
SELECT pg_is_in_recovery(), current_setting('work_mem')
SELECT datname, age(datfrozenxid) FROM pg_database
SELECT last_value FROM tickets
SHOW work_mem
SHOW ALL
SHOW TIME ZONE
SHOW transaction isolation level
EXPLAIN SELECT * FROM orders
EXPLAIN ANALYZE SELECT * FROM orders WHERE id = 1
EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT count(*) FROM orders
EXPLAIN VERBOSE WITH a AS (SELECT 1) SELECT * FROM a
EXPLAIN DELETE FROM orders WHERE id = 1
DECLARE c CURSOR FOR SELECT * FROM orders
BEGIN; SELECT * FROM orders
