-- A made-up shop, with made-up customers.
CREATE TABLE customers (customer_id text PRIMARY KEY, name text NOT NULL, credit integer NOT NULL DEFAULT 0);
INSERT INTO customers VALUES ('K1', 'Bomi Kwon'), ('K2', 'Ravi Nair'), ('K3', 'Elsa Berg');

CREATE TABLE orders (
    order_id text PRIMARY KEY,
    customer_id text NOT NULL REFERENCES customers,
    item text NOT NULL,
    status text NOT NULL,
    total integer NOT NULL,
    refunded integer NOT NULL DEFAULT 0
);
INSERT INTO orders VALUES
    ('C101', 'K1', 'Standing desk', 'delivered', 640000),
    ('C102', 'K1', 'Office chair', 'delivered', 380000),
    ('C103', 'K2', 'Monitor', 'stuck', 450000),
    ('C104', 'K2', 'Keyboard', 'stuck', 120000),
    ('C105', 'K3', 'Desk lamp', 'shipped', 60000);

CREATE TABLE services (
    cluster text,
    service text,
    version text NOT NULL,
    restarts integer NOT NULL DEFAULT 0,
    PRIMARY KEY (cluster, service)
);
INSERT INTO services
SELECT cluster, service, version
FROM unnest(ARRAY['seoul', 'tokyo']) AS cluster, (
    VALUES ('checkout', '1.9.0'), ('search', '2.3.1')
    UNION ALL SELECT 'worker-' || number, '5.0.2' FROM generate_series(1, 5) AS number
) AS each (service, version);
