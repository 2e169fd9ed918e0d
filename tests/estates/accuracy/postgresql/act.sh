#!/usr/bin/env bash
# What happens to the PostgreSQL estate outside the engine.
# usage: act.sh prepare|use|edit
set -euo pipefail

sql() { psql --no-psqlrc --set ON_ERROR_STOP=1 --dbname "$@"; }

prepare() {
  sql postgres --command 'CREATE DATABASE store'
  sql store <<SQL
CREATE TABLE customers (id serial, name text);
CREATE TABLE invoices (id serial, total numeric);
CREATE TABLE orders (id serial, total numeric);
SQL
}

use() {
  PGUSER=api PGPASSWORD=first-password-of-api sql store <<SQL
INSERT INTO orders (total) SELECT n * (1 + tax()) FROM generate_series(1, 1000) n;
SQL
  sql store <<SQL
ALTER TABLE orders ADD COLUMN note text;
CREATE INDEX ON orders (total);
VACUUM ANALYZE;
SQL
  sql shop <<SQL
SET ROLE admins;
CREATE TABLE app.reviews (author citext, stars int);
INSERT INTO app.reviews VALUES ('buyer', 5);
SQL
}

edit() {
  sql postgres <<SQL
GRANT admins TO analyst;
ALTER ROLE auditor CREATEROLE;
ALTER ROLE backup NOREPLICATION;
ALTER ROLE batch CONNECTION LIMIT 10;
ALTER ROLE contractor LOGIN;
ALTER ROLE exporter REPLICATION;
REVOKE writers FROM intern;
ALTER ROLE migrator NOCREATEDB;
ALTER ROLE reports SET statement_timeout = 30000;
DROP ROLE retired;
ALTER ROLE support SUPERUSER;
ALTER ROLE temporary VALID UNTIL 'infinity';
ALTER ROLE tenant BYPASSRLS;
ALTER ROLE web PASSWORD 'second-password-of-web';
REVOKE writers FROM oncall;
ALTER DATABASE stats CONNECTION LIMIT 25;
ALTER DATABASE billing OWNER TO intern;
GRANT CONNECT ON DATABASE billing TO PUBLIC;
SELECT pg_drop_replication_slot('standby_b');
SQL
  sql billing <<SQL
DROP EXTENSION pgcrypto;
ALTER DEFAULT PRIVILEGES FOR ROLE admins IN SCHEMA app GRANT UPDATE, DELETE ON TABLES TO readers;
SQL
  sql stats <<SQL
GRANT CREATE ON SCHEMA app TO readers;
ALTER SCHEMA app OWNER TO intern;
SQL
  sql store <<'SQL'
GRANT UPDATE, DELETE ON customers TO readers;
REVOKE DELETE ON invoices FROM writers;
ALTER PUBLICATION analytics ADD TABLE customers;
CREATE OR REPLACE FUNCTION discount() RETURNS numeric LANGUAGE plpgsql AS $$BEGIN RETURN 0.5; END;$$;
SQL
}

"$1"
