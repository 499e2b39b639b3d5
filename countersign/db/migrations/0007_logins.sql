-- What `countersign login` got for a tool server: its tokens and its registration, encrypted.
CREATE TABLE logins (
    server text PRIMARY KEY,
    sealed bytea NOT NULL
);

-- The tool servers that the admins know to be down.
CREATE TABLE outages (
    server text PRIMARY KEY,
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    seen_at timestamptz NOT NULL  -- when a replica last found it down
);
