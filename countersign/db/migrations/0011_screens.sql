-- What each person last looked at, so that it can follow a change: see countersign/ledger/screens.py.
CREATE TABLE screens (
    person text PRIMARY KEY,
    seen_at timestamptz NOT NULL,
    skip integer NOT NULL DEFAULT 0,  -- the requests before their page of Home
    is_stale boolean NOT NULL DEFAULT false,  -- a job to draw Home is waiting
    list_url text,  -- replaces the answer to `pending` that they last clicked in
    clicked bigint  -- and the action that they clicked there
);
