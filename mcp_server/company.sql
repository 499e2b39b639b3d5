-- The sample company. Every person, customer and order here is made up.

CREATE TABLE employees (
    emp_id TEXT PRIMARY KEY, name TEXT NOT NULL, name_ko TEXT NOT NULL, email TEXT NOT NULL UNIQUE COLLATE NOCASE,
    phone TEXT NOT NULL, title TEXT NOT NULL, team TEXT NOT NULL COLLATE NOCASE, manager_email TEXT
);
INSERT INTO employees VALUES
    ('22010101', 'Jiwoo Han', '한지우', 'jiwoo@example.com', '010-5550-0101', 'Support Specialist', 'Operations', 'theo@example.com'),
    ('23010102', 'Alex Rivera', '알렉스 리베라', 'alex@example.com', '010-5550-0102', 'Account Manager', 'Operations', 'theo@example.com'),
    ('22010103', 'Yuna Seo', '서유나', 'yuna@example.com', '010-5550-0103', 'Support Agent', 'Customer Support', 'mina@example.com'),
    ('24010104', 'Omar Haddad', '오마르 하다드', 'omar@example.com', '010-5550-0104', 'Support Agent', 'Customer Support', 'mina@example.com'),
    ('21010105', 'Mina Park', '박미나', 'mina@example.com', '010-5550-0105', 'Support Lead', 'Customer Support', 'dana@example.com'),
    ('20010106', 'Dana Choi', '최다나', 'dana@example.com', '010-5550-0106', 'Support Director', 'Customer Support', 'hana@example.com'),
    ('21010107', 'Felix Jung', '정필릭스', 'felix@example.com', '010-5550-0107', 'Finance Manager', 'Finance', 'carla@example.com'),
    ('20010108', 'Carla Lim', '임칼라', 'carla@example.com', '010-5550-0108', 'Chief Financial Officer', 'Finance', NULL),
    ('21010109', 'Sora Kang', '강소라', 'sora@example.com', '010-5550-0109', 'Senior Support Agent', 'Customer Support', 'mina@example.com'),
    ('20010110', 'Theo Yoon', '윤태오', 'theo@example.com', '010-5550-0110', 'Team Lead', 'Operations', 'hana@example.com'),
    ('20010111', 'Hana Lee', '이하나', 'hana@example.com', '010-5550-0111', 'Department Head', 'Operations', 'carla@example.com'),
    ('23010112', 'Pat Oh', '오패트', 'pat@example.com', '010-5550-0112', 'Platform Engineer', 'Platform', 'hana@example.com');

-- Ages are stored rather than dates, so that the sample never drifts out of a refund window.
CREATE TABLE orders (
    order_id TEXT PRIMARY KEY, customer TEXT NOT NULL, customer_email TEXT NOT NULL, item TEXT NOT NULL,
    total INTEGER NOT NULL, refunded INTEGER NOT NULL CHECK (refunded BETWEEN 0 AND total),
    days_since_delivery INTEGER NOT NULL
);
INSERT INTO orders VALUES
    ('C001', 'Bora Shin', 'bora@example.net', 'Desk lamp', 45000, 0, 2),
    ('C002', 'Minjun Kwon', 'minjun@example.net', 'Wireless headphones', 240000, 0, 5),
    ('C003', 'Elena Novak', 'elena@example.net', 'Espresso machine', 900000, 0, 3),
    ('C004', 'Doyun Bae', 'doyun@example.net', 'Mechanical keyboard', 120000, 0, 45),
    ('C005', 'Grace Moon', 'grace@example.net', 'OLED television', 2500000, 0, 7),
    ('C006', 'Siwoo Nam', 'siwoo@example.net', 'Office chair', 480000, 80000, 10),
    ('C007', 'Ivan Petrov', 'ivan@example.net', 'Air purifier', 350000, 0, 1),
    ('C008', 'Haeun Ko', 'haeun@example.net', 'Robot vacuum', 620000, 0, 4),
    ('C009', 'Noah Baek', 'noah@example.net', 'Standing desk', 780000, 0, 6),
    ('C010', 'Seoyeon Ryu', 'seoyeon@example.net', 'Tablet', 950000, 0, 8),
    ('C011', 'Priya Nair', 'priya@example.net', 'Rice cooker', 300000, 0, 9),
    ('C012', 'Junho Cha', 'junho@example.net', 'Mirrorless camera', 1400000, 0, 11),
    ('C013', 'Lucia Marin', 'lucia@example.net', 'Sound bar', 420000, 0, 12),
    ('C014', 'Yerin Song', 'yerin@example.net', 'Folding bicycle', 860000, 0, 14),
    ('C015', 'Tomas Berg', 'tomas@example.net', 'Projector', 1100000, 0, 16),
    ('C016', 'Chaewon Do', 'chaewon@example.net', 'Smart watch', 390000, 0, 18),
    ('C017', 'Amara Obi', 'amara@example.net', 'Dishwasher', 730000, 0, 20),
    ('C018', 'Hyun Woo', 'hyun@example.net', 'Digital piano', 1250000, 0, 23),
    ('C019', 'Mei Tanaka', 'mei@example.net', 'Camping tent', 540000, 0, 26),
    ('C020', 'Gunwoo Pyo', 'gunwoo@example.net', 'Laptop', 1800000, 0, 29);

CREATE TABLE refunds (
    number INTEGER PRIMARY KEY, order_id TEXT NOT NULL REFERENCES orders, amount INTEGER NOT NULL, reason TEXT NOT NULL
);
INSERT INTO refunds VALUES (1, 'C006', 80000, 'An armrest was scratched');

CREATE TABLE assets (asset_id TEXT PRIMARY KEY, kind TEXT NOT NULL, model TEXT NOT NULL, assigned_to TEXT REFERENCES employees);
INSERT INTO assets VALUES
    ('LT-001', 'laptop', '14-inch laptop', NULL),
    ('LT-002', 'laptop', '16-inch laptop', '23010102'),
    ('LT-003', 'laptop', '13-inch laptop', NULL),
    ('MN-001', 'monitor', '27-inch monitor', NULL),
    ('MN-002', 'monitor', '32-inch monitor', '21010105'),
    ('PH-001', 'phone', 'On-call phone', '23010112');

CREATE TABLE projects (project_id TEXT PRIMARY KEY, name TEXT NOT NULL, status TEXT NOT NULL, team TEXT NOT NULL);
INSERT INTO projects VALUES
    ('P001', 'Same-day returns', 'active', 'Operations'),
    ('P002', 'Help centre rewrite', 'active', 'Customer Support'),
    ('P003', 'Busan warehouse', 'planned', 'Operations'),
    ('P004', 'Invoice automation', 'completed', 'Finance');

CREATE TABLE trips (
    trip_id TEXT PRIMARY KEY, traveller_email TEXT, destination TEXT NOT NULL, days INTEGER NOT NULL,
    purpose TEXT NOT NULL, start_date TEXT, status TEXT NOT NULL
);
INSERT INTO trips VALUES ('T001', 'alex@example.com', 'Singapore', 4, 'Partner conference', NULL, 'awaiting_sign_off');

-- Every write received, whether it ran, was refused or was a repeat. Arguments and people are JSON.
CREATE TABLE calls (
    action_id TEXT, tool TEXT NOT NULL, arguments TEXT NOT NULL, requester TEXT, approvers TEXT,
    repeated INTEGER NOT NULL, at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);

-- The first answer given under each idempotency key.
CREATE TABLE answers (action_id TEXT PRIMARY KEY, tool TEXT NOT NULL, arguments TEXT NOT NULL, result TEXT NOT NULL);
