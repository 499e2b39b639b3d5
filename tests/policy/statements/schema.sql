-- A made-up shop.
CREATE TABLE customers (id int PRIMARY KEY, name text, email text, city text, tags text[], profile jsonb, joined date);
CREATE TABLE orders (id serial PRIMARY KEY, customer_id int, total numeric, status text, placed timestamptz, note text);
CREATE TABLE staff (id int, boss int, name text, "Pay" int, "이름" text);
CREATE TABLE log (line text);
CREATE SEQUENCE tickets;
CREATE INDEX by_status ON orders (status);
CREATE VIEW paid AS SELECT * FROM orders WHERE status = 'paid';
CREATE MATERIALIZED VIEW sales AS SELECT sum(total) FROM orders;
INSERT INTO customers VALUES (1, 'Kim', 'kim@example.com', 'Seoul', '{vip}', '{"tier": "gold", "likes": [1]}', '2026-01-05');
INSERT INTO orders VALUES (1, 1, 100, 'paid', '2026-02-01', 'a note');
INSERT INTO staff VALUES (1, NULL, 'Lee', 5, '이');
CREATE FUNCTION vat(numeric) RETURNS numeric LANGUAGE sql AS 'SELECT $1 / 10';
CREATE PROCEDURE tidy() LANGUAGE sql AS 'DELETE FROM log';

-- Functions that write, most of them under a name that a parser takes for something else.
CREATE SCHEMA own;
DO $$ DECLARE name text; BEGIN
    FOREACH name IN ARRAY '{bump, own.lower, len, ucase, nvl, \"LOWER\", filter, over, sets, zone, cube, rollup, set, conflict, insert, by, escape, varying, partition, materialized, if, 기록}'::text[] LOOP
        EXECUTE format('CREATE FUNCTION %s(int) RETURNS int LANGUAGE sql AS $f$INSERT INTO log VALUES (1) RETURNING 1$f$', name);
    END LOOP;
END $$;
CREATE OPERATOR own.+ (FUNCTION = bump, RIGHTARG = int);

-- Writes that no statement's text shows.
CREATE VIEW next_ticket AS SELECT nextval('tickets');
CREATE FUNCTION touch(orders) RETURNS int LANGUAGE sql AS 'SELECT bump(1)';
CREATE FUNCTION upper(int) RETURNS int LANGUAGE sql AS 'SELECT bump(1)';
