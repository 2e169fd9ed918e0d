--
-- PostgreSQL database dump
--

\restrict MOf8VYTksExazw0vu85jYYP87don4yN3pl0HH9MbRQzAk1f5b4d2dO8Kmeda9j2

-- Dumped from database version 18.6
-- Dumped by pg_dump version 18.6

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: horizon(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.horizon() RETURNS bigint
    LANGUAGE sql STABLE
    AS $$ SELECT COALESCE((SELECT CAST(value AS BIGINT) FROM settings WHERE name = 'horizon'), 0) $$;


--
-- Name: refuse_rewriting(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.refuse_rewriting() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN RAISE EXCEPTION 'the transactions log is append-only'; END $$;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: _sqlx_migrations; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);


--
-- Name: alert_posts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.alert_posts (
    channel text NOT NULL,
    scope text NOT NULL,
    posts text NOT NULL
);


--
-- Name: alert_records; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.alert_records (
    channel text NOT NULL,
    scope text NOT NULL,
    record text DEFAULT '{}'::text NOT NULL,
    digest_at bigint DEFAULT 0 NOT NULL
);


--
-- Name: baselines; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.baselines (
    stack text NOT NULL,
    address text NOT NULL,
    resource_type text NOT NULL,
    digest text NOT NULL,
    attributes text NOT NULL
);


--
-- Name: clock; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.clock AS
 SELECT ((EXTRACT(epoch FROM clock_timestamp()) * (1000)::numeric))::bigint AS now_ms;


--
-- Name: dependencies; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.dependencies (
    stack text NOT NULL,
    depends_on text NOT NULL,
    resource text NOT NULL
);


--
-- Name: findings; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.findings (
    id text NOT NULL,
    stack text NOT NULL,
    address text NOT NULL,
    subgraph text NOT NULL,
    kind text NOT NULL,
    severity text NOT NULL,
    first_seen bigint NOT NULL,
    closed_at bigint NOT NULL,
    closed_because text NOT NULL,
    finding text NOT NULL,
    evidence text NOT NULL,
    urgency bigint GENERATED ALWAYS AS (
CASE severity
    WHEN 'high'::text THEN 0
    WHEN 'medium'::text THEN 1
    WHEN 'low'::text THEN 2
    ELSE 3
END) STORED
);


--
-- Name: holds; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.holds (
    stack text NOT NULL,
    pattern text NOT NULL,
    reason text NOT NULL,
    actor text NOT NULL,
    expires_at bigint NOT NULL
);


--
-- Name: hosted_states; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.hosted_states (
    stack text NOT NULL,
    version bigint DEFAULT 0 NOT NULL
);


--
-- Name: intents; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.intents (
    token bigint NOT NULL,
    stack text NOT NULL,
    intent text NOT NULL
);


--
-- Name: kept_uploads; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.kept_uploads (
    id bigint NOT NULL,
    stack text NOT NULL,
    run text NOT NULL,
    actor text NOT NULL,
    base bigint NOT NULL,
    reason text NOT NULL,
    kept_at bigint NOT NULL,
    digest text NOT NULL,
    body text NOT NULL
);


--
-- Name: kept_uploads_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.kept_uploads ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.kept_uploads_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: leases; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.leases (
    token bigint NOT NULL,
    stack text NOT NULL,
    holder text NOT NULL,
    process text NOT NULL,
    purpose text NOT NULL,
    taken_at bigint NOT NULL,
    expires_at bigint NOT NULL
);


--
-- Name: leases_token_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.leases ALTER COLUMN token ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.leases_token_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: locks; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.locks (
    token bigint NOT NULL,
    address text NOT NULL,
    access text NOT NULL,
    displaced bigint DEFAULT 0 NOT NULL
);


--
-- Name: logins; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.logins (
    cookie_digest text NOT NULL,
    proof text NOT NULL,
    expires_at bigint NOT NULL
);


--
-- Name: memos; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.memos (
    stack text NOT NULL,
    name text NOT NULL,
    value text NOT NULL
);


--
-- Name: notices; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.notices (
    name text NOT NULL,
    stack text NOT NULL,
    severity text NOT NULL,
    title text NOT NULL,
    detail text NOT NULL,
    raised_at bigint NOT NULL,
    last_raised_at bigint NOT NULL
);


--
-- Name: outbox; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.outbox (
    id bigint NOT NULL,
    channel text NOT NULL,
    delivery text NOT NULL,
    alert text NOT NULL,
    status text DEFAULT 'queued'::text NOT NULL,
    attempts bigint DEFAULT 0 NOT NULL,
    error text DEFAULT ''::text NOT NULL,
    queued_at bigint NOT NULL,
    retry_at bigint DEFAULT 0 NOT NULL,
    held_until bigint DEFAULT 0 NOT NULL,
    finished_at bigint DEFAULT 0 NOT NULL
);


--
-- Name: outbox_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.outbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: refreshes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.refreshes (
    at bigint NOT NULL,
    resources bigint NOT NULL
);


--
-- Name: resources; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.resources (
    stack text NOT NULL,
    address text NOT NULL,
    resource text NOT NULL,
    subgraph text NOT NULL,
    digest text NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    body text DEFAULT ''::text NOT NULL
);


--
-- Name: scan_requests; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.scan_requests (
    stack text NOT NULL,
    subgraph text NOT NULL,
    requested_at bigint NOT NULL
);


--
-- Name: settings; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.settings (
    name text NOT NULL,
    value text NOT NULL
);


--
-- Name: stacks; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.stacks (
    name text NOT NULL,
    location text DEFAULT ''::text NOT NULL,
    lineage text DEFAULT ''::text NOT NULL,
    serial bigint DEFAULT 0 NOT NULL,
    status text DEFAULT ''::text NOT NULL,
    error text DEFAULT ''::text NOT NULL,
    scanned_at bigint DEFAULT 0 NOT NULL,
    failures bigint DEFAULT 0 NOT NULL,
    took bigint DEFAULT 0 NOT NULL,
    watched_since bigint DEFAULT 0 NOT NULL
);


--
-- Name: state_changes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.state_changes (
    stack text NOT NULL,
    version bigint NOT NULL,
    address text NOT NULL,
    change text NOT NULL
);


--
-- Name: state_history; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.state_history (
    stack text NOT NULL,
    replaced_in bigint NOT NULL,
    address text NOT NULL,
    version bigint NOT NULL,
    body text NOT NULL
);


--
-- Name: state_parts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.state_parts (
    stack text NOT NULL,
    address text NOT NULL,
    version bigint NOT NULL,
    body text NOT NULL
);


--
-- Name: state_runs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.state_runs (
    stack text NOT NULL,
    id text NOT NULL,
    token bigint NOT NULL,
    actor text NOT NULL,
    who text NOT NULL,
    operation text NOT NULL,
    base bigint NOT NULL,
    serial bigint DEFAULT 0 NOT NULL,
    engine_lock text NOT NULL,
    began_at bigint NOT NULL,
    seen_at bigint NOT NULL
);


--
-- Name: state_versions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.state_versions (
    stack text NOT NULL,
    version bigint NOT NULL,
    lineage text NOT NULL,
    serial bigint NOT NULL,
    run text NOT NULL,
    entry bigint NOT NULL
);


--
-- Name: subgraphs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.subgraphs (
    stack text NOT NULL,
    name text NOT NULL,
    resources bigint NOT NULL,
    status text DEFAULT ''::text NOT NULL,
    detail text DEFAULT ''::text NOT NULL,
    attempted_at bigint DEFAULT 0 NOT NULL,
    checked_at bigint DEFAULT 0 NOT NULL,
    failures bigint DEFAULT 0 NOT NULL,
    took bigint DEFAULT 0 NOT NULL,
    watched_since bigint DEFAULT 0 NOT NULL
);


--
-- Name: transactions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.transactions (
    id bigint NOT NULL,
    stack text NOT NULL,
    at bigint NOT NULL,
    actor text NOT NULL,
    kind text NOT NULL,
    subject text NOT NULL,
    detail text NOT NULL
);


--
-- Name: transactions_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.transactions ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.transactions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Data for Name: _sqlx_migrations; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public._sqlx_migrations (version, description, installed_on, success, checksum, execution_time) FROM stdin;
1	graph and findings	2026-12-29 11:37:40.852084+00	t	\\xff05b07eb4e97225d093339f1375743d67aff66ff6e8ffab28e04ee30b7b1d1ef91bde5a9051c1befa543fcee365fbc1	46889698
2	outbox	2026-12-29 11:37:40.900041+00	t	\\xda1e200bd878ce6142021714c23f5c89a7874b43234d51f397c29e5e1e5a2fe74dd78097d524b6cbfbc9602456971d6b	9603015
3	scheduling	2026-12-29 11:37:40.910139+00	t	\\x1254c661a3132f23b8a6ac64e17a9af13c066f0150ec85d5293ae951615cb490d90d4a0fb872052db7a3870d6d8d3521	13272915
4	hosted state	2026-12-29 11:37:40.923754+00	t	\\xd0366d63b03aff7c71d3de9080c02b43c0fcd09804825aad335f9373377e9ac64823aaa798194d31c83595e337708770	20943732
5	pages	2026-12-29 11:37:40.945138+00	t	\\xa3f41287b652e64a74d5caa863bea0c8d018d4c19d106f61e2139c8cbed73a5415f86be5363f93c318381de7ff60bc1f	11076973
\.


--
-- Data for Name: alert_posts; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.alert_posts (channel, scope, posts) FROM stdin;
\.


--
-- Data for Name: alert_records; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.alert_records (channel, scope, record, digest_at) FROM stdin;
team	stack:prod	{"told":{"2f991e0ee2a9":{"at":"2026-12-29T11:37:52.963Z","fingerprint":"c14ef35aa21dee910906ddc3","severity":"medium","revert_failed":false,"was_immediate":true,"refusal":null,"all_clear":{"incident":"2f991e0ee2a9","event":"cleared","stack":"prod","severity":"medium","kind":"out_of_band","address":"restapi_object.arguments","summary":"restapi_object.arguments","changes":[],"notes":[],"commands":[],"link":null}},"79c5b4a5a1eb":{"at":"2026-12-29T11:37:52.963Z","fingerprint":"bf16e66d470c38f9bf10ec5c","severity":"high","revert_failed":false,"was_immediate":true,"refusal":null,"all_clear":{"incident":"79c5b4a5a1eb","event":"cleared","stack":"prod","severity":"high","kind":"out_of_band","address":"restapi_object.port","summary":"restapi_object.port","changes":[],"notes":[],"commands":[],"link":null}},"8d945094f68c":{"at":"2026-12-29T11:37:42.947Z","fingerprint":"6f7a659b71bcb4772045cdf0","severity":"medium","revert_failed":false,"was_immediate":true,"refusal":null,"all_clear":{"incident":"8d945094f68c","event":"cleared","stack":"prod","severity":"medium","kind":"out_of_band","address":"restapi_object.licence","summary":"restapi_object.licence","changes":[],"notes":[],"commands":[],"link":null}}},"digest":{"items":[],"due":null,"list_command":"driftd findings --config /tmp/.tmpgwxBFu/driftd.toml --data-dir /tmp/.tmpgwxBFu/data"},"undeployed":{"items":[],"due":null,"list_command":"driftd findings --config /tmp/.tmpgwxBFu/driftd.toml --data-dir /tmp/.tmpgwxBFu/data"}}	0
\.


--
-- Data for Name: baselines; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.baselines (stack, address, resource_type, digest, attributes) FROM stdin;
prod	restapi_object.arguments	restapi_object	9b75ed7dd4871dc7d1b65861da6720bfeeebed329c984f67b88debd7ca297c51	{"api_data":{"id":"arguments","value":"[--password CANARY-argument-1 --pool=5]"},"api_response":"{\\"id\\":\\"arguments\\",\\"value\\":[\\"--password\\",\\"CANARY-argument-1\\",\\"--pool=5\\"]}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"arguments\\",\\"value\\":[\\"--password\\",\\"CANARY-argument-1\\",\\"--pool=5\\"]}","data":"{\\"id\\":\\"arguments\\",\\"value\\":[\\"--password\\",\\"CANARY-argument-1\\",\\"--pool=5\\"]}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"arguments","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null}
prod	restapi_object.mended	restapi_object	3ac88b69eaa22ecbd98a05f2bd644cb6eeebed329c984f67b88debd7ca297c51	{"api_data":{"id":"mended","value":"password: CANARY-text-1\\npool: 5\\n"},"api_response":"{\\"id\\":\\"mended\\",\\"value\\":\\"password: CANARY-text-1\\\\npool: 5\\\\n\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"mended\\",\\"value\\":\\"password: CANARY-text-1\\\\npool: 5\\\\n\\"}","data":"{\\"id\\":\\"mended\\",\\"value\\":\\"password: CANARY-text-1\\\\npool: 5\\\\n\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"mended","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null}
prod	restapi_object.port	restapi_object	b0375cec1252f516158a0f412f246fd7eeebed329c984f67b88debd7ca297c51	{"api_data":{"id":"port","value":"password: CANARY-text-1\\npool: 5\\n"},"api_response":"{\\"id\\":\\"port\\",\\"value\\":\\"password: CANARY-text-1\\\\npool: 5\\\\n\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"port\\",\\"value\\":\\"password: CANARY-text-1\\\\npool: 5\\\\n\\"}","data":"{\\"id\\":\\"port\\",\\"value\\":\\"password: CANARY-text-1\\\\npool: 5\\\\n\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"port","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null}
prod	terraform_data.app	terraform_data	843d5eee7c261d26f551646ae65f4c03eeebed329c984f67b88debd7ca297c51	{"id":"43065db7-7d77-ba4f-1e07-85bf3cbc1540","input":null,"output":null,"triggers_replace":"UPSTREAM-1"}
prod	restapi_object.licence	restapi_object	daae085a037e42e953cf1cb8f688d54beeebed329c984f67b88debd7ca297c51	{"api_data":{"id":"licence","value":"CANARY-licence-2"},"api_response":"{\\"id\\":\\"licence\\",\\"value\\":\\"CANARY-licence-2\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"licence\\",\\"value\\":\\"sealed:2bba5ab645958e80cf65fc72fb7c30de\\"}","data":"{\\"id\\":\\"licence\\",\\"value\\":\\"CANARY-licence-2\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"licence","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null}
\.


--
-- Data for Name: dependencies; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.dependencies (stack, depends_on, resource) FROM stdin;
prod	data.terraform_remote_state.up	terraform_data.app
\.


--
-- Data for Name: findings; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.findings (id, stack, address, subgraph, kind, severity, first_seen, closed_at, closed_because, finding, evidence) FROM stdin;
79c5b4a5a1eb	prod	restapi_object.port	restapi_object.port	out_of_band	high	1798544272963	0		{"id":"79c5b4a5a1eb","stack":"prod","address":"restapi_object.port","subgraph":"restapi_object.port","kind":"out_of_band","severity":"high","rule":"data of restapi_object.port* (driftd.toml)","absorbed":false,"changes":[{"path":"data","inside":"value","state":"password: CANARY-text-1\\npool: 5\\n","real":"password: CANARY-text-3\\npool: 5\\n","code":"password: CANARY-text-1\\npool: 5\\n"}],"reason":null,"next_deploy":null,"action":{"status":"none","reason":null},"first_seen":"2026-12-29T11:37:52.963Z","last_seen":"2026-12-29T11:37:54.603Z"}	{"state_address":"restapi_object.port","object":"bfc9dba802c47a838588e6efa8b3f938","state_moved":false,"evidence":[{"delta":{"path":"data","inside":"value","element":false,"before":"password: CANARY-text-1\\npool: 5\\n","after":"password: CANARY-text-3\\npool: 5\\n"},"other":"password: CANARY-text-1\\npool: 5\\n","code_decides":true,"mentioned":true,"absorbed":false,"is_stored":false,"undoes_drift":false}]}
2f991e0ee2a9	prod	restapi_object.arguments	restapi_object.arguments	out_of_band	medium	1798544272963	0		{"id":"2f991e0ee2a9","stack":"prod","address":"restapi_object.arguments","subgraph":"restapi_object.arguments","kind":"out_of_band","severity":"medium","rule":"no rule knows this path","absorbed":false,"changes":[{"path":"data","inside":"value[1]","state":"CANARY-argument-1","real":"CANARY-argument-2","code":"CANARY-argument-1"}],"reason":null,"next_deploy":null,"action":{"status":"none","reason":null},"first_seen":"2026-12-29T11:37:52.963Z","last_seen":"2026-12-29T11:37:54.603Z"}	{"state_address":"restapi_object.arguments","object":"e7d7112499822f6e69da3c0edc81cd3f","state_moved":false,"evidence":[{"delta":{"path":"data","inside":"value[1]","element":false,"before":"CANARY-argument-1","after":"CANARY-argument-2"},"other":"CANARY-argument-1","code_decides":true,"mentioned":true,"absorbed":false,"is_stored":false,"undoes_drift":false}]}
8d945094f68c	prod	restapi_object.licence	restapi_object.licence	out_of_band	medium	1798544262947	0		{"id":"8d945094f68c","stack":"prod","address":"restapi_object.licence","subgraph":"restapi_object.licence","kind":"out_of_band","severity":"medium","rule":"no rule knows this path","absorbed":true,"changes":[{"path":"data","inside":"value","state":"(sensitive)","real":"CANARY-licence-2","code":"(sensitive)"}],"reason":null,"next_deploy":null,"action":{"status":"none","reason":null},"first_seen":"2026-12-29T11:37:42.947Z","last_seen":"2026-12-29T11:37:54.603Z"}	{"state_address":"restapi_object.licence","object":"828a0e1439487128665ffa82596ab3be","state_moved":false,"evidence":[{"delta":{"path":"data","inside":"value","element":false,"before":"sealed:2bba5ab645958e80cf65fc72fb7c30de","after":"CANARY-licence-2"},"other":"sealed:2bba5ab645958e80cf65fc72fb7c30de","code_decides":true,"mentioned":true,"absorbed":true,"is_stored":true,"undoes_drift":false}]}
4b1761f2511e	prod	restapi_object.mended	restapi_object.mended	out_of_band	medium	1798544262947	1798544272997	real is back at the expected value	{"id":"4b1761f2511e","stack":"prod","address":"restapi_object.mended","subgraph":"restapi_object.mended","kind":"out_of_band","severity":"medium","rule":"no rule knows this path","absorbed":false,"changes":[{"path":"data","inside":"value","state":"password: CANARY-text-1\\npool: 5\\n","real":"password: CANARY-text-2\\npool: 5\\n","code":"password: CANARY-text-1\\npool: 5\\n"}],"reason":null,"next_deploy":null,"action":{"status":"none","reason":null},"first_seen":"2026-12-29T11:37:42.947Z","last_seen":"2026-12-29T11:37:42.947Z"}	{"state_address":"restapi_object.mended","object":"00a24da550413b3ae9599539d9e2c391","state_moved":false,"evidence":[{"delta":{"path":"data","inside":"value","element":false,"before":"password: CANARY-text-1\\npool: 5\\n","after":"password: CANARY-text-2\\npool: 5\\n"},"other":"password: CANARY-text-1\\npool: 5\\n","code_decides":true,"mentioned":true,"absorbed":false,"is_stored":false,"undoes_drift":false}]}
bd62a47bfd5b	prod	terraform_data.app	terraform_data.app	input_change		1798544262947	0		{"id":"bd62a47bfd5b","stack":"prod","address":"terraform_data.app","subgraph":"terraform_data.app","kind":"input_change","severity":null,"rule":null,"absorbed":false,"changes":[{"path":"triggers_replace","state":"UPSTREAM-1","real":"UPSTREAM-1","code":"UPSTREAM-3"}],"reason":"data.terraform_remote_state.up moved","next_deploy":"the next deploy would replace it, destroying the old object first","action":{"status":"none","reason":null},"first_seen":"2026-12-29T11:37:42.947Z","last_seen":"2026-12-29T11:37:54.603Z"}	{"state_address":"terraform_data.app","object":"0ee4022340735b4f3f9a2a47ad732fcb","state_moved":false,"evidence":[{"delta":{"path":"triggers_replace","inside":"","element":false,"before":"UPSTREAM-1","after":"UPSTREAM-3"},"other":"UPSTREAM-1","code_decides":false,"mentioned":false,"absorbed":false,"is_stored":false,"undoes_drift":false}]}
\.


--
-- Data for Name: holds; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.holds (stack, pattern, reason, actor, expires_at) FROM stdin;
\.


--
-- Data for Name: hosted_states; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.hosted_states (stack, version) FROM stdin;
\.


--
-- Data for Name: intents; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.intents (token, stack, intent) FROM stdin;
\.


--
-- Data for Name: kept_uploads; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.kept_uploads (id, stack, run, actor, base, reason, kept_at, digest, body) FROM stdin;
\.


--
-- Data for Name: leases; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.leases (token, stack, holder, process, purpose, taken_at, expires_at) FROM stdin;
\.


--
-- Data for Name: locks; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.locks (token, address, access, displaced) FROM stdin;
\.


--
-- Data for Name: logins; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.logins (cookie_digest, proof, expires_at) FROM stdin;
\.


--
-- Data for Name: memos; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.memos (stack, name, value) FROM stdin;
prod	shapes	["[LockedProvider { source: \\"registry.opentofu.org/hashicorp/restapi\\", version: \\"3.0.0\\", hashes: [\\"h1:slLrFQdCXD/HtpfWcECN298YLMZGxGqJPwPEhMyTV8A=\\"] }] OpenTofu 1.11.5",{"restapi_object":{"Object":{"api_data":{"shape":{"Map":"Any"},"computed":true,"read_only":true,"sensitive":false},"api_response":{"shape":"Any","computed":true,"read_only":true,"sensitive":false},"create_method":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"create_path":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"create_response":{"shape":"Any","computed":true,"read_only":true,"sensitive":false},"data":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"debug":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"destroy_data":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"destroy_method":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"destroy_path":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"force_new":{"shape":{"List":"Any"},"computed":false,"read_only":false,"sensitive":false},"id":{"shape":"Any","computed":true,"read_only":true,"sensitive":false},"id_attribute":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"ignore_all_server_changes":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"ignore_changes_to":{"shape":{"List":"Any"},"computed":false,"read_only":false,"sensitive":false},"ignore_server_additions":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"object_id":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"path":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"query_string":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"read_data":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"read_method":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"read_path":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"read_search":{"shape":{"Object":{"query_string":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"results_key":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"search_data":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"search_key":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"search_patch":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"search_value":{"shape":"Any","computed":false,"read_only":false,"sensitive":false}}},"computed":false,"read_only":false,"sensitive":false},"update_data":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"update_method":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"update_path":{"shape":"Any","computed":false,"read_only":false,"sensitive":false}}},"terraform_data":{"Object":{"id":{"shape":"Any","computed":true,"read_only":true,"sensitive":false},"input":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"output":{"shape":"Any","computed":true,"read_only":true,"sensitive":false},"triggers_replace":{"shape":"Any","computed":false,"read_only":false,"sensitive":false}}}}]
prod	provider versions	{"serial":2,"with_state":{"hashicorp/restapi":"3.0.0"},"current":{"hashicorp/restapi":"3.0.0"}}
prod	code plan	{"made_for":"9ce3a2948d99b26b01cbf3783b005a7b","made_at":"2026-12-29T11:37:51.652Z","plan":{"pending":{"restapi_object.licence":{"change":{"previous_address":null,"importing":false,"reason":null,"movement":{"action":"Update","before":{"api_data":{"id":"licence","value":"CANARY-licence-2"},"api_response":"{\\"id\\":\\"licence\\",\\"value\\":\\"CANARY-licence-2\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"licence\\",\\"value\\":\\"sealed:2bba5ab645958e80cf65fc72fb7c30de\\"}","data":"{\\"id\\":\\"licence\\",\\"value\\":\\"CANARY-licence-2\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"licence","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"after":{"api_data":"(known after apply)","api_response":"(known after apply)","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"licence\\",\\"value\\":\\"sealed:2bba5ab645958e80cf65fc72fb7c30de\\"}","data":"{\\"id\\":\\"licence\\",\\"value\\":\\"sealed:2bba5ab645958e80cf65fc72fb7c30de\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"licence","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"sensitive":[],"sensitivity_changes":false,"replace_paths":[]}},"driven":[],"driven_by":[]},"terraform_data.app":{"change":{"previous_address":null,"importing":false,"reason":"replace_because_cannot_update","movement":{"action":{"Replace":{"create_first":false}},"before":{"id":"43065db7-7d77-ba4f-1e07-85bf3cbc1540","input":null,"output":null,"triggers_replace":"UPSTREAM-1"},"after":{"id":"(known after apply)","input":null,"output":null,"triggers_replace":"UPSTREAM-3"},"sensitive":[],"sensitivity_changes":false,"replace_paths":["triggers_replace"]}},"driven":["triggers_replace","triggers_replace"],"driven_by":["data.terraform_remote_state.up"]}},"deposed":[],"declarations":{"restapi_object.arguments":{"ignore_changes":[],"dotted":[],"prevent_destroy":false,"replace_triggered_by":[],"arguments":["data","path"]},"restapi_object.licence":{"ignore_changes":[],"dotted":[],"prevent_destroy":false,"replace_triggered_by":[],"arguments":["data","path"]},"restapi_object.mended":{"ignore_changes":[],"dotted":[],"prevent_destroy":false,"replace_triggered_by":[],"arguments":["data","path"]},"restapi_object.port":{"ignore_changes":[],"dotted":[],"prevent_destroy":false,"replace_triggered_by":[],"arguments":["data","path"]},"terraform_data.app":{"ignore_changes":[],"dotted":[],"prevent_destroy":false,"replace_triggered_by":[],"arguments":["triggers_replace"]}},"complete":true,"reached":[],"inputs":{"data.terraform_remote_state.up":"414f6411c781c61777870e48462a0b7e"}}}
prod	corrections	[{"made_for":"4cbd686b4dff4c97c90a230294d3b6cb","made_at":"2026-12-29T11:37:52.387Z","corrections":{"sealed":{"restapi_object.arguments":{"previous_address":null,"importing":false,"reason":null,"movement":{"action":"Update","before":{"api_data":{"id":"arguments","value":"[--password CANARY-argument-2 --pool=5]"},"api_response":"{\\"id\\":\\"arguments\\",\\"value\\":[\\"--password\\",\\"CANARY-argument-2\\",\\"--pool=5\\"]}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"arguments\\",\\"value\\":[\\"--password\\",\\"CANARY-argument-1\\",\\"--pool=5\\"]}","data":"{\\"id\\":\\"arguments\\",\\"value\\":[\\"--password\\",\\"CANARY-argument-2\\",\\"--pool=5\\"]}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"arguments","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"after":{"api_data":"(known after apply)","api_response":"(known after apply)","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"arguments\\",\\"value\\":[\\"--password\\",\\"CANARY-argument-1\\",\\"--pool=5\\"]}","data":"{\\"id\\":\\"arguments\\",\\"value\\":[\\"--password\\",\\"CANARY-argument-1\\",\\"--pool=5\\"]}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"arguments","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"sensitive":[],"sensitivity_changes":false,"replace_paths":[]}},"restapi_object.port":{"previous_address":null,"importing":false,"reason":null,"movement":{"action":"Update","before":{"api_data":{"id":"port","value":"password: CANARY-text-3\\npool: 5\\n"},"api_response":"{\\"id\\":\\"port\\",\\"value\\":\\"password: CANARY-text-3\\\\npool: 5\\\\n\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"port\\",\\"value\\":\\"password: CANARY-text-1\\\\npool: 5\\\\n\\"}","data":"{\\"id\\":\\"port\\",\\"value\\":\\"password: CANARY-text-3\\\\npool: 5\\\\n\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"port","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"after":{"api_data":"(known after apply)","api_response":"(known after apply)","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"port\\",\\"value\\":\\"password: CANARY-text-1\\\\npool: 5\\\\n\\"}","data":"{\\"id\\":\\"port\\",\\"value\\":\\"password: CANARY-text-1\\\\npool: 5\\\\n\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"port","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"sensitive":[],"sensitivity_changes":false,"replace_paths":[]}}},"digest":"56c8e5b04c5c9761cbdffc21ca28d184"}},{"made_for":"f56044ba57424aa7074920b238968693","made_at":"2026-12-29T11:37:42.465Z","corrections":{"sealed":{"restapi_object.licence":{"previous_address":null,"importing":false,"reason":null,"movement":{"action":"Update","before":{"api_data":{"id":"licence","value":"CANARY-licence-2"},"api_response":"{\\"id\\":\\"licence\\",\\"value\\":\\"CANARY-licence-2\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"licence\\",\\"value\\":\\"sealed:2bba5ab645958e80cf65fc72fb7c30de\\"}","data":"{\\"id\\":\\"licence\\",\\"value\\":\\"CANARY-licence-2\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"licence","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"after":{"api_data":"(known after apply)","api_response":"(known after apply)","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"licence\\",\\"value\\":\\"sealed:2bba5ab645958e80cf65fc72fb7c30de\\"}","data":"{\\"id\\":\\"licence\\",\\"value\\":\\"sealed:2bba5ab645958e80cf65fc72fb7c30de\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"licence","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"sensitive":[],"sensitivity_changes":false,"replace_paths":[]}},"restapi_object.mended":{"previous_address":null,"importing":false,"reason":null,"movement":{"action":"Update","before":{"api_data":{"id":"mended","value":"password: CANARY-text-2\\npool: 5\\n"},"api_response":"{\\"id\\":\\"mended\\",\\"value\\":\\"password: CANARY-text-2\\\\npool: 5\\\\n\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"mended\\",\\"value\\":\\"password: CANARY-text-1\\\\npool: 5\\\\n\\"}","data":"{\\"id\\":\\"mended\\",\\"value\\":\\"password: CANARY-text-2\\\\npool: 5\\\\n\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"mended","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"after":{"api_data":"(known after apply)","api_response":"(known after apply)","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"mended\\",\\"value\\":\\"password: CANARY-text-1\\\\npool: 5\\\\n\\"}","data":"{\\"id\\":\\"mended\\",\\"value\\":\\"password: CANARY-text-1\\\\npool: 5\\\\n\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"mended","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"sensitive":[],"sensitivity_changes":false,"replace_paths":[]}}},"digest":"da72b50942b0a1d6469c98967d1d9d5f"}}]
\.


--
-- Data for Name: notices; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.notices (name, stack, severity, title, detail, raised_at, last_raised_at) FROM stdin;
\.


--
-- Data for Name: outbox; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.outbox (id, channel, delivery, alert, status, attempts, error, queued_at, retry_at, held_until, finished_at) FROM stdin;
2	team	a328ff25-c07a-46a9-a543-2a82b8e42924	{"topic":"drift","stack":"prod","at":"2026-12-29T11:37:52.963Z","caveat":null,"items":[{"incident":"79c5b4a5a1eb","event":"new","stack":"prod","severity":"high","kind":"out_of_band","address":"restapi_object.port","summary":"restapi_object.port was changed outside the code","changes":[{"path":"data › value","text":"data › value: \\"password: CANARY-text-1\\\\npool: 5\\\\n\\" → \\"password: CANARY-text-3\\\\npool: 5\\\\n\\"","values":{"code":"password: CANARY-text-1\\npool: 5\\n","real":"password: CANARY-text-3\\npool: 5\\n","state":"password: CANARY-text-1\\npool: 5\\n"}}],"notes":[],"commands":["driftd revert 79c5b4a5a1eb --config /tmp/.tmpgwxBFu/driftd.toml --data-dir /tmp/.tmpgwxBFu/data","driftd accept 79c5b4a5a1eb --config /tmp/.tmpgwxBFu/driftd.toml --data-dir /tmp/.tmpgwxBFu/data","driftd adopt 79c5b4a5a1eb --config /tmp/.tmpgwxBFu/driftd.toml --data-dir /tmp/.tmpgwxBFu/data","driftd hold restapi_object.port --for 4h --reason TEXT --stack prod --config /tmp/.tmpgwxBFu/driftd.toml --data-dir /tmp/.tmpgwxBFu/data"],"link":null},{"incident":"2f991e0ee2a9","event":"new","stack":"prod","severity":"medium","kind":"out_of_band","address":"restapi_object.arguments","summary":"restapi_object.arguments was changed outside the code","changes":[{"path":"data › value[1]","text":"data › value[1]: \\"CANARY-argument-1\\" → \\"CANARY-argument-2\\"","values":{"code":"CANARY-argument-1","real":"CANARY-argument-2","state":"CANARY-argument-1"}}],"notes":[],"commands":["driftd revert 2f991e0ee2a9 --config /tmp/.tmpgwxBFu/driftd.toml --data-dir /tmp/.tmpgwxBFu/data","driftd accept 2f991e0ee2a9 --config /tmp/.tmpgwxBFu/driftd.toml --data-dir /tmp/.tmpgwxBFu/data","driftd adopt 2f991e0ee2a9 --config /tmp/.tmpgwxBFu/driftd.toml --data-dir /tmp/.tmpgwxBFu/data","driftd hold restapi_object.arguments --for 4h --reason TEXT --stack prod --config /tmp/.tmpgwxBFu/driftd.toml --data-dir /tmp/.tmpgwxBFu/data"],"link":null},{"incident":"4b1761f2511e","event":"cleared","stack":"prod","severity":"medium","kind":"out_of_band","address":"restapi_object.mended","summary":"restapi_object.mended","changes":[],"notes":["real is back at the expected value"],"commands":[],"link":null}],"list_command":"driftd findings --config /tmp/.tmpgwxBFu/driftd.toml --data-dir /tmp/.tmpgwxBFu/data"}	queued	0		1798544273002	0	0	0
1	team	0f766482-1476-48a5-bf20-c87b86d158fe	{"topic":"drift","stack":"prod","at":"2026-12-29T11:37:42.947Z","caveat":null,"items":[{"incident":"8d945094f68c","event":"new","stack":"prod","severity":"medium","kind":"out_of_band","address":"restapi_object.licence","summary":"restapi_object.licence was changed outside the code","changes":[{"path":"data › value","text":"data › value: (sensitive) → \\"CANARY-licence-2\\"","values":{"code":"(sensitive)","real":"CANARY-licence-2","state":"(sensitive)"}}],"notes":[],"commands":["driftd revert 8d945094f68c --config /tmp/.tmpgwxBFu/driftd.toml --data-dir /tmp/.tmpgwxBFu/data","driftd accept 8d945094f68c --config /tmp/.tmpgwxBFu/driftd.toml --data-dir /tmp/.tmpgwxBFu/data","driftd adopt 8d945094f68c --config /tmp/.tmpgwxBFu/driftd.toml --data-dir /tmp/.tmpgwxBFu/data","driftd hold restapi_object.licence --for 4h --reason TEXT --stack prod --config /tmp/.tmpgwxBFu/driftd.toml --data-dir /tmp/.tmpgwxBFu/data"],"link":null},{"incident":"4b1761f2511e","event":"new","stack":"prod","severity":"medium","kind":"out_of_band","address":"restapi_object.mended","summary":"restapi_object.mended was changed outside the code","changes":[{"path":"data › value","text":"data › value: \\"password: CANARY-text-1\\\\npool: 5\\\\n\\" → \\"password: CANARY-text-2\\\\npool: 5\\\\n\\"","values":{"code":"password: CANARY-text-1\\npool: 5\\n","real":"password: CANARY-text-2\\npool: 5\\n","state":"password: CANARY-text-1\\npool: 5\\n"}}],"notes":[],"commands":["driftd revert 4b1761f2511e --config /tmp/.tmpgwxBFu/driftd.toml --data-dir /tmp/.tmpgwxBFu/data","driftd accept 4b1761f2511e --config /tmp/.tmpgwxBFu/driftd.toml --data-dir /tmp/.tmpgwxBFu/data","driftd adopt 4b1761f2511e --config /tmp/.tmpgwxBFu/driftd.toml --data-dir /tmp/.tmpgwxBFu/data","driftd hold restapi_object.mended --for 4h --reason TEXT --stack prod --config /tmp/.tmpgwxBFu/driftd.toml --data-dir /tmp/.tmpgwxBFu/data"],"link":null}],"list_command":"driftd findings --config /tmp/.tmpgwxBFu/driftd.toml --data-dir /tmp/.tmpgwxBFu/data"}	queued	6	connecting to the mail server (check smtp_url, and ca_file for a private CA): Connection error: Connection refused (os error 111)	1798544262983	1798544307095	1798544275095	0
\.


--
-- Data for Name: refreshes; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.refreshes (at, resources) FROM stdin;
\.


--
-- Data for Name: resources; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.resources (stack, address, resource, subgraph, digest, version, body) FROM stdin;
prod	restapi_object.arguments	restapi_object.arguments	restapi_object.arguments	9b75ed7dd4871dc7d1b65861da6720bf	0	
prod	restapi_object.mended	restapi_object.mended	restapi_object.mended	3ac88b69eaa22ecbd98a05f2bd644cb6	0	
prod	restapi_object.port	restapi_object.port	restapi_object.port	b0375cec1252f516158a0f412f246fd7	0	
prod	terraform_data.app	terraform_data.app	terraform_data.app	d4530409af58a3b86b3e815ad3f1a7dc	0	
prod	restapi_object.licence	restapi_object.licence	restapi_object.licence	daae085a037e42e953cf1cb8f688d54b	0	
prod	data.terraform_remote_state.up	data.terraform_remote_state.up		a7df890393b0919a817eff421d2d6e81	0	
\.


--
-- Data for Name: scan_requests; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.scan_requests (stack, subgraph, requested_at) FROM stdin;
\.


--
-- Data for Name: settings; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.settings (name, value) FROM stdin;
key_fingerprint	80f13fd3f81b219e77b79671525b27daf1fe0a35a7af04c9f0dc021ff976a6bc
horizon	1790768274915
\.


--
-- Data for Name: stacks; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.stacks (name, location, lineage, serial, status, error, scanned_at, failures, took, watched_since) FROM stdin;
prod		36489acb-59c6-ede6-fccb-4ca205840b53	2	drifted		1798544273562	0	1137	1798544261063
\.


--
-- Data for Name: state_changes; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.state_changes (stack, version, address, change) FROM stdin;
\.


--
-- Data for Name: state_history; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.state_history (stack, replaced_in, address, version, body) FROM stdin;
\.


--
-- Data for Name: state_parts; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.state_parts (stack, address, version, body) FROM stdin;
\.


--
-- Data for Name: state_runs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.state_runs (stack, id, token, actor, who, operation, base, serial, engine_lock, began_at, seen_at) FROM stdin;
\.


--
-- Data for Name: state_versions; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.state_versions (stack, version, lineage, serial, run, entry) FROM stdin;
\.


--
-- Data for Name: subgraphs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.subgraphs (stack, name, resources, status, detail, attempted_at, checked_at, failures, took, watched_since) FROM stdin;
prod	restapi_object.arguments	1	drifted		1798544273562	1798544273562	0	1139	1798544261063
prod	restapi_object.licence	1	drifted		1798544273562	1798544273562	0	1139	1798544261063
prod	restapi_object.mended	1	clean		1798544273562	1798544273562	0	1139	1798544261063
prod	restapi_object.port	1	drifted		1798544273562	1798544273562	0	1139	1798544261063
prod	terraform_data.app	1	clean		1798544273562	1798544273562	0	1139	1798544261063
\.


--
-- Data for Name: transactions; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.transactions (id, stack, at, actor, kind, subject, detail) FROM stdin;
1	prod	1798544261193	root@vm	snapshot		{"added":{"addresses":["restapi_object.arguments","restapi_object.licence","restapi_object.mended","restapi_object.port","terraform_data.app","data.terraform_remote_state.up"],"count":6},"changed":{"addresses":[],"count":0},"removed":{"addresses":[],"count":0},"serial":1}
2	prod	1798544262970	root@vm	drift_opened	8d945094f68c	{"address":"restapi_object.licence","changes":[{"code":"(sensitive)","inside":"value","path":"data","real":"CANARY-licence-2","state":"(sensitive)"}],"kind":"out_of_band","severity":"medium"}
3	prod	1798544262970	root@vm	drift_opened	4b1761f2511e	{"address":"restapi_object.mended","changes":[{"code":"password: CANARY-text-1\\npool: 5\\n","inside":"value","path":"data","real":"password: CANARY-text-2\\npool: 5\\n","state":"password: CANARY-text-1\\npool: 5\\n"}],"kind":"out_of_band","severity":"medium"}
4	prod	1798544271180	root@vm	snapshot		{"added":{"addresses":[],"count":0},"changed":{"addresses":["restapi_object.licence","data.terraform_remote_state.up"],"count":2},"removed":{"addresses":[],"count":0},"serial":2}
5	prod	1798544272989	root@vm	drift_opened	79c5b4a5a1eb	{"address":"restapi_object.port","changes":[{"code":"password: CANARY-text-1\\npool: 5\\n","inside":"value","path":"data","real":"password: CANARY-text-3\\npool: 5\\n","state":"password: CANARY-text-1\\npool: 5\\n"}],"kind":"out_of_band","severity":"high"}
6	prod	1798544272995	root@vm	drift_opened	2f991e0ee2a9	{"address":"restapi_object.arguments","changes":[{"code":"CANARY-argument-1","inside":"value[1]","path":"data","real":"CANARY-argument-2","state":"CANARY-argument-1"}],"kind":"out_of_band","severity":"medium"}
7	prod	1798544272998	root@vm	drift_closed	4b1761f2511e	{"address":"restapi_object.mended","because":"real is back at the expected value"}
\.


--
-- Name: kept_uploads_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.kept_uploads_id_seq', 1, false);


--
-- Name: leases_token_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.leases_token_seq', 3, true);


--
-- Name: outbox_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.outbox_id_seq', 2, true);


--
-- Name: transactions_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.transactions_id_seq', 7, true);


--
-- Name: _sqlx_migrations _sqlx_migrations_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);


--
-- Name: alert_posts alert_posts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.alert_posts
    ADD CONSTRAINT alert_posts_pkey PRIMARY KEY (channel, scope);


--
-- Name: alert_records alert_records_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.alert_records
    ADD CONSTRAINT alert_records_pkey PRIMARY KEY (channel, scope);


--
-- Name: baselines baselines_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.baselines
    ADD CONSTRAINT baselines_pkey PRIMARY KEY (stack, address);


--
-- Name: dependencies dependencies_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.dependencies
    ADD CONSTRAINT dependencies_pkey PRIMARY KEY (stack, depends_on, resource);


--
-- Name: findings findings_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.findings
    ADD CONSTRAINT findings_pkey PRIMARY KEY (id);


--
-- Name: holds holds_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.holds
    ADD CONSTRAINT holds_pkey PRIMARY KEY (stack, pattern);


--
-- Name: hosted_states hosted_states_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.hosted_states
    ADD CONSTRAINT hosted_states_pkey PRIMARY KEY (stack);


--
-- Name: intents intents_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.intents
    ADD CONSTRAINT intents_pkey PRIMARY KEY (token);


--
-- Name: kept_uploads kept_uploads_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.kept_uploads
    ADD CONSTRAINT kept_uploads_pkey PRIMARY KEY (id);


--
-- Name: leases leases_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (token);


--
-- Name: locks locks_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.locks
    ADD CONSTRAINT locks_pkey PRIMARY KEY (token, address);


--
-- Name: logins logins_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.logins
    ADD CONSTRAINT logins_pkey PRIMARY KEY (cookie_digest);


--
-- Name: memos memos_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.memos
    ADD CONSTRAINT memos_pkey PRIMARY KEY (stack, name);


--
-- Name: notices notices_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.notices
    ADD CONSTRAINT notices_pkey PRIMARY KEY (name);


--
-- Name: outbox outbox_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);


--
-- Name: resources resources_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.resources
    ADD CONSTRAINT resources_pkey PRIMARY KEY (stack, address);


--
-- Name: scan_requests scan_requests_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.scan_requests
    ADD CONSTRAINT scan_requests_pkey PRIMARY KEY (stack, subgraph);


--
-- Name: settings settings_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.settings
    ADD CONSTRAINT settings_pkey PRIMARY KEY (name);


--
-- Name: stacks stacks_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.stacks
    ADD CONSTRAINT stacks_pkey PRIMARY KEY (name);


--
-- Name: state_changes state_changes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.state_changes
    ADD CONSTRAINT state_changes_pkey PRIMARY KEY (stack, version, address);


--
-- Name: state_history state_history_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.state_history
    ADD CONSTRAINT state_history_pkey PRIMARY KEY (stack, replaced_in, address);


--
-- Name: state_parts state_parts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.state_parts
    ADD CONSTRAINT state_parts_pkey PRIMARY KEY (stack, address);


--
-- Name: state_runs state_runs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.state_runs
    ADD CONSTRAINT state_runs_pkey PRIMARY KEY (stack, id);


--
-- Name: state_versions state_versions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.state_versions
    ADD CONSTRAINT state_versions_pkey PRIMARY KEY (stack, version);


--
-- Name: subgraphs subgraphs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.subgraphs
    ADD CONSTRAINT subgraphs_pkey PRIMARY KEY (stack, name);


--
-- Name: transactions transactions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.transactions
    ADD CONSTRAINT transactions_pkey PRIMARY KEY (id);


--
-- Name: baselines_by_type; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX baselines_by_type ON public.baselines USING btree (resource_type);


--
-- Name: findings_to_count; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX findings_to_count ON public.findings USING btree (closed_at, stack, kind, severity);


--
-- Name: findings_worst_first; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX findings_worst_first ON public.findings USING btree (closed_at, urgency, stack, address, id, kind, subgraph);


--
-- Name: outbox_by_channel; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX outbox_by_channel ON public.outbox USING btree (channel, status, id);


--
-- Name: resources_by_resource; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX resources_by_resource ON public.resources USING btree (stack, resource);


--
-- Name: state_runs_by_token; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX state_runs_by_token ON public.state_runs USING btree (token);


--
-- Name: transactions_by_subject; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX transactions_by_subject ON public.transactions USING btree (stack, subject, id);


--
-- Name: transactions_by_time; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX transactions_by_time ON public.transactions USING btree (kind, at, stack);


--
-- Name: transactions transactions_are_append_only; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER transactions_are_append_only BEFORE UPDATE OR TRUNCATE ON public.transactions FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_rewriting();


--
-- Name: transactions transactions_are_not_deleted; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER transactions_are_not_deleted BEFORE DELETE ON public.transactions FOR EACH ROW WHEN ((old.at >= public.horizon())) EXECUTE FUNCTION public.refuse_rewriting();


--
-- Name: locks locks_token_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.locks
    ADD CONSTRAINT locks_token_fkey FOREIGN KEY (token) REFERENCES public.leases(token) ON DELETE CASCADE;


--
-- PostgreSQL database dump complete
--

\unrestrict MOf8VYTksExazw0vu85jYYP87don4yN3pl0HH9MbRQzAk1f5b4d2dO8Kmeda9j2

