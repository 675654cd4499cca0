-- Amounts are text, which keeps their digits.
CREATE TABLE IF NOT EXISTS customers (id INTEGER PRIMARY KEY, email TEXT UNIQUE COLLATE NOCASE, name TEXT);
CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, customer INTEGER, item TEXT, total TEXT, placed TEXT, status TEXT);

INSERT OR IGNORE INTO customers VALUES (1, 'ada@example.com', 'Ada'), (2, 'grace@example.com', 'Grace');
INSERT OR IGNORE INTO orders VALUES
    (1, 1, 'Kettle', '40.10', '2026-10-02', 'Delivered'),
    (2, 1, 'Teapot', '19.20', '2026-11-04', 'Shipped'),
    (3, 2, 'Lamp', '75.00', '2026-11-20', 'Placed');
