-- Builds shop.db: sqlite3 shop.db < shop.sql
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, city TEXT NOT NULL);
INSERT INTO customers VALUES
  (1, 'Alice', 'Leeds'),
  (2, 'Bruno', 'Porto'),
  (3, 'Chloe', 'Lyon'),
  (4, 'Dev', 'Leeds'),
  (5, 'Elena', 'Turin'),
  (6, 'Farid', 'Lyon'),
  (7, 'Greta', 'Bremen');

CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL, price REAL NOT NULL, stock INTEGER NOT NULL);
INSERT INTO products VALUES
  (1, 'Kettle', 34.5, 18),
  (2, 'Toaster', 42.25, 0),
  (3, 'Mug', 6.75, 140),
  (4, 'Blender', 89.99, 11),
  (5, 'Teapot', 21.5, 37),
  (6, 'Whisk', 4.25, 63);

CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL, total REAL NOT NULL, status TEXT NOT NULL);
INSERT INTO orders VALUES
  (101, 1, 69.0, 'shipped'),
  (102, 3, 13.5, 'shipped'),
  (103, 2, 89.99, 'pending'),
  (104, 5, 21.5, 'cancelled'),
  (105, 1, 42.25, 'shipped'),
  (106, 7, 27.0, 'pending'),
  (107, 4, 179.98, 'shipped'),
  (108, 6, 8.5, 'shipped');
