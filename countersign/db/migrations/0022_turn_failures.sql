-- How many tries at a turn have failed in a row, outages aside: see agent/giving_up.py.
ALTER TABLE turns ADD failures integer NOT NULL DEFAULT 0;
