--
-- PostgreSQL database dump
--

\restrict Z6R8B6YkjgpkZFrZRrmOftTkBycZfrl783hRy216zo3THS3CSERvphRQLzjc9iS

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
1	graph and findings	2026-12-25 15:50:53.86727+00	t	\\xff05b07eb4e97225d093339f1375743d67aff66ff6e8ffab28e04ee30b7b1d1ef91bde5a9051c1befa543fcee365fbc1	32299775
2	outbox	2026-12-25 15:50:53.90033+00	t	\\xda1e200bd878ce6142021714c23f5c89a7874b43234d51f397c29e5e1e5a2fe74dd78097d524b6cbfbc9602456971d6b	9679856
3	scheduling	2026-12-25 15:50:53.910375+00	t	\\x1254c661a3132f23b8a6ac64e17a9af13c066f0150ec85d5293ae951615cb490d90d4a0fb872052db7a3870d6d8d3521	5966528
4	hosted state	2026-12-25 15:50:53.916704+00	t	\\xd0366d63b03aff7c71d3de9080c02b43c0fcd09804825aad335f9373377e9ac64823aaa798194d31c83595e337708770	17020809
5	pages	2026-12-25 15:50:53.934095+00	t	\\xa3f41287b652e64a74d5caa863bea0c8d018d4c19d106f61e2139c8cbed73a5415f86be5363f93c318381de7ff60bc1f	7869934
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
team	stack:prod	{"told":{"79c5b4a5a1eb":{"at":"2026-12-25T15:51:10.370Z","fingerprint":"13921ccc52712ca6fdfaf89b","severity":"high","revert_failed":false,"was_immediate":true,"refusal":null,"all_clear":{"incident":"79c5b4a5a1eb","event":"cleared","stack":"prod","severity":"high","kind":"out_of_band","address":"restapi_object.port","summary":"restapi_object.port","changes":[],"notes":[],"commands":[],"link":null}},"e97c3e8a0005":{"at":"2026-12-25T15:51:10.370Z","fingerprint":"13921ccc52712ca6fdfaf89b","severity":"medium","revert_failed":false,"was_immediate":true,"refusal":null,"all_clear":{"incident":"e97c3e8a0005","event":"cleared","stack":"prod","severity":"medium","kind":"out_of_band","address":"restapi_object.size","summary":"restapi_object.size","changes":[],"notes":[],"commands":[],"link":null}}},"digest":{"items":[],"due":null,"list_command":"driftd findings --config /tmp/.tmpLyDTPY/driftd.toml --data-dir /tmp/.tmpLyDTPY/data"},"undeployed":{"items":[],"due":null,"list_command":"driftd findings --config /tmp/.tmpLyDTPY/driftd.toml --data-dir /tmp/.tmpLyDTPY/data"}}	0
\.


--
-- Data for Name: baselines; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.baselines (stack, address, resource_type, digest, attributes) FROM stdin;
prod	restapi_object.port	restapi_object	1f3a8c591c75292f8c147a50e203b45aeeebed329c984f67b88debd7ca297c51	{"api_data":{"id":"port","value":"by hand"},"api_response":"{\\"id\\":\\"port\\",\\"value\\":\\"by hand\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"port\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"port\\",\\"value\\":\\"by hand\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"port","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null}
prod	restapi_object.size	restapi_object	3195ea2ac860f56b7be646344fb7305eeeebed329c984f67b88debd7ca297c51	{"api_data":{"id":"size","value":"by hand"},"api_response":"{\\"id\\":\\"size\\",\\"value\\":\\"by hand\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"size\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"size\\",\\"value\\":\\"by hand\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"size","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null}
prod	restapi_object.tag	restapi_object	e42f842725bd5c54cea8ddf438977c62eeebed329c984f67b88debd7ca297c51	{"api_data":{"id":"tag","value":"by hand"},"api_response":"{\\"id\\":\\"tag\\",\\"value\\":\\"by hand\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"tag\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"tag\\",\\"value\\":\\"by hand\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"tag","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null}
\.


--
-- Data for Name: dependencies; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.dependencies (stack, depends_on, resource) FROM stdin;
\.


--
-- Data for Name: findings; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.findings (id, stack, address, subgraph, kind, severity, first_seen, closed_at, closed_because, finding, evidence) FROM stdin;
45422fc5538c	prod	restapi_object.tag	restapi_object.tag	out_of_band	low	1798213858313	1798213862281	real is back at the expected value	{"id":"45422fc5538c","stack":"prod","address":"restapi_object.tag","subgraph":"restapi_object.tag","kind":"out_of_band","severity":"low","rule":"data of restapi_object.tag* (driftd.toml)","absorbed":false,"changes":[{"path":"data","inside":"value","state":"deployed","real":"by hand","code":"deployed"}],"reason":null,"next_deploy":null,"action":{"status":"reverted","reason":null},"first_seen":"2026-12-25T15:50:58.313Z","last_seen":"2026-12-25T15:51:00.317Z"}	{"state_address":"restapi_object.tag","object":"9636ea6ec0f323754dbdb9e9902aa594","state_moved":false,"evidence":[{"delta":{"path":"data","inside":"value","element":false,"before":"deployed","after":"by hand"},"other":"deployed","code_decides":true,"mentioned":true,"absorbed":false,"is_stored":false,"undoes_drift":false}]}
79c5b4a5a1eb	prod	restapi_object.port	restapi_object.port	out_of_band	high	1798213858313	0		{"id":"79c5b4a5a1eb","stack":"prod","address":"restapi_object.port","subgraph":"restapi_object.port","kind":"out_of_band","severity":"high","rule":"data of restapi_object.port* (driftd.toml)","absorbed":true,"changes":[{"path":"data","inside":"value","state":"deployed","real":"by hand","code":"deployed"}],"reason":null,"next_deploy":null,"action":{"status":"none","reason":null},"first_seen":"2026-12-25T15:50:58.313Z","last_seen":"2026-12-25T15:51:10.370Z"}	{"state_address":"restapi_object.port","object":"bfc9dba802c47a838588e6efa8b3f938","state_moved":false,"evidence":[{"delta":{"path":"data","inside":"value","element":false,"before":"deployed","after":"by hand"},"other":"deployed","code_decides":true,"mentioned":true,"absorbed":true,"is_stored":true,"undoes_drift":false}]}
e97c3e8a0005	prod	restapi_object.size	restapi_object.size	out_of_band	medium	1798213858313	0		{"id":"e97c3e8a0005","stack":"prod","address":"restapi_object.size","subgraph":"restapi_object.size","kind":"out_of_band","severity":"medium","rule":"no rule knows this path","absorbed":true,"changes":[{"path":"data","inside":"value","state":"deployed","real":"by hand","code":"deployed"}],"reason":null,"next_deploy":null,"action":{"status":"none","reason":null},"first_seen":"2026-12-25T15:50:58.313Z","last_seen":"2026-12-25T15:51:10.370Z"}	{"state_address":"restapi_object.size","object":"94eabaa3474ff3f696ff591867328e8c","state_moved":false,"evidence":[{"delta":{"path":"data","inside":"value","element":false,"before":"deployed","after":"by hand"},"other":"deployed","code_decides":true,"mentioned":true,"absorbed":true,"is_stored":true,"undoes_drift":false}]}
feeca382632d	prod	restapi_object.queue	restapi_object.queue	code_change		1798213870370	0		{"id":"feeca382632d","stack":"prod","address":"restapi_object.queue","subgraph":"restapi_object.queue","kind":"code_change","severity":null,"rule":null,"absorbed":false,"changes":[],"reason":"a deploy would create it","next_deploy":null,"action":{"status":"none","reason":null},"first_seen":"2026-12-25T15:51:10.370Z","last_seen":"2026-12-25T15:51:10.370Z"}	{"state_address":"restapi_object.queue","object":null,"state_moved":false,"evidence":[]}
63741a8c9a4d	prod	restapi_object.tag	restapi_object.tag	code_change		1798213870370	0		{"id":"63741a8c9a4d","stack":"prod","address":"restapi_object.tag","subgraph":"restapi_object.tag","kind":"code_change","severity":null,"rule":null,"absorbed":false,"changes":[{"path":"data","inside":"value","state":"by hand","real":"by hand","code":"deployed"}],"reason":"the state moved and the code did not: either a deploy from another commit, or a change by hand that an apply has stored","next_deploy":null,"action":{"status":"none","reason":null},"first_seen":"2026-12-25T15:51:10.370Z","last_seen":"2026-12-25T15:51:10.370Z"}	{"state_address":"restapi_object.tag","object":"9636ea6ec0f323754dbdb9e9902aa594","state_moved":true,"evidence":[{"delta":{"path":"data","inside":"value","element":false,"before":"by hand","after":"deployed"},"other":"by hand","code_decides":false,"mentioned":false,"absorbed":false,"is_stored":false,"undoes_drift":false}]}
\.


--
-- Data for Name: holds; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.holds (stack, pattern, reason, actor, expires_at) FROM stdin;
prod	restapi_object.port	an incident	root@vm	4922416264377
\.


--
-- Data for Name: hosted_states; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.hosted_states (stack, version) FROM stdin;
/state/hosted	2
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
prod	shapes	["[LockedProvider { source: \\"registry.opentofu.org/hashicorp/restapi\\", version: \\"3.0.0\\", hashes: [\\"h1:slLrFQdCXD/HtpfWcECN298YLMZGxGqJPwPEhMyTV8A=\\"] }] OpenTofu 1.11.5",{"restapi_object":{"Object":{"api_data":{"shape":{"Map":"Any"},"computed":true,"read_only":true,"sensitive":false},"api_response":{"shape":"Any","computed":true,"read_only":true,"sensitive":false},"create_method":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"create_path":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"create_response":{"shape":"Any","computed":true,"read_only":true,"sensitive":false},"data":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"debug":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"destroy_data":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"destroy_method":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"destroy_path":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"force_new":{"shape":{"List":"Any"},"computed":false,"read_only":false,"sensitive":false},"id":{"shape":"Any","computed":true,"read_only":true,"sensitive":false},"id_attribute":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"ignore_all_server_changes":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"ignore_changes_to":{"shape":{"List":"Any"},"computed":false,"read_only":false,"sensitive":false},"ignore_server_additions":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"object_id":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"path":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"query_string":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"read_data":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"read_method":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"read_path":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"read_search":{"shape":{"Object":{"query_string":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"results_key":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"search_data":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"search_key":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"search_patch":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"search_value":{"shape":"Any","computed":false,"read_only":false,"sensitive":false}}},"computed":false,"read_only":false,"sensitive":false},"update_data":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"update_method":{"shape":"Any","computed":false,"read_only":false,"sensitive":false},"update_path":{"shape":"Any","computed":false,"read_only":false,"sensitive":false}}}}]
prod	corrections	[{"made_for":"68337ef7f897638aad9642cd908d261e","made_at":"2026-12-25T15:50:57.069Z","corrections":{"sealed":{"restapi_object.port":{"previous_address":null,"importing":false,"reason":null,"movement":{"action":"Update","before":{"api_data":{"id":"port","value":"by hand"},"api_response":"{\\"id\\":\\"port\\",\\"value\\":\\"by hand\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"port\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"port\\",\\"value\\":\\"by hand\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"port","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"after":{"api_data":"(known after apply)","api_response":"(known after apply)","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"port\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"port\\",\\"value\\":\\"deployed\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"port","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"sensitive":[],"sensitivity_changes":false,"replace_paths":[]}},"restapi_object.size":{"previous_address":null,"importing":false,"reason":null,"movement":{"action":"Update","before":{"api_data":{"id":"size","value":"by hand"},"api_response":"{\\"id\\":\\"size\\",\\"value\\":\\"by hand\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"size\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"size\\",\\"value\\":\\"by hand\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"size","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"after":{"api_data":"(known after apply)","api_response":"(known after apply)","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"size\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"size\\",\\"value\\":\\"deployed\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"size","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"sensitive":[],"sensitivity_changes":false,"replace_paths":[]}},"restapi_object.tag":{"previous_address":null,"importing":false,"reason":null,"movement":{"action":"Update","before":{"api_data":{"id":"tag","value":"by hand"},"api_response":"{\\"id\\":\\"tag\\",\\"value\\":\\"by hand\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"tag\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"tag\\",\\"value\\":\\"by hand\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"tag","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"after":{"api_data":"(known after apply)","api_response":"(known after apply)","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"tag\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"tag\\",\\"value\\":\\"deployed\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"tag","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"sensitive":[],"sensitivity_changes":false,"replace_paths":[]}}},"digest":"8a5bca90180684a5d161da4406e3518c"}}]
prod	provider versions	{"serial":3,"with_state":{"hashicorp/restapi":"3.0.0"},"current":{"hashicorp/restapi":"3.0.0"}}
prod	code plan	{"made_for":"1da85e569f5565dea4117c7facd6d053","made_at":"2026-12-25T15:51:09.578Z","plan":{"pending":{"restapi_object.port":{"change":{"previous_address":null,"importing":false,"reason":null,"movement":{"action":"Update","before":{"api_data":{"id":"port","value":"by hand"},"api_response":"{\\"id\\":\\"port\\",\\"value\\":\\"by hand\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"port\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"port\\",\\"value\\":\\"by hand\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"port","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"after":{"api_data":"(known after apply)","api_response":"(known after apply)","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"port\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"port\\",\\"value\\":\\"deployed\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"port","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"sensitive":[],"sensitivity_changes":false,"replace_paths":[]}},"driven":[],"driven_by":[]},"restapi_object.queue":{"change":{"previous_address":null,"importing":false,"reason":null,"movement":{"action":"Create","before":null,"after":{"api_data":"(known after apply)","api_response":"(known after apply)","create_method":null,"create_path":null,"create_response":"(known after apply)","data":"{\\"id\\":\\"queue\\",\\"value\\":\\"deployed\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"(known after apply)","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"sensitive":[],"sensitivity_changes":false,"replace_paths":[]}},"driven":[],"driven_by":[]},"restapi_object.size":{"change":{"previous_address":null,"importing":false,"reason":null,"movement":{"action":"Update","before":{"api_data":{"id":"size","value":"by hand"},"api_response":"{\\"id\\":\\"size\\",\\"value\\":\\"by hand\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"size\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"size\\",\\"value\\":\\"by hand\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"size","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"after":{"api_data":"(known after apply)","api_response":"(known after apply)","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"size\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"size\\",\\"value\\":\\"deployed\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"size","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"sensitive":[],"sensitivity_changes":false,"replace_paths":[]}},"driven":[],"driven_by":[]},"restapi_object.tag":{"change":{"previous_address":null,"importing":false,"reason":null,"movement":{"action":"Update","before":{"api_data":{"id":"tag","value":"by hand"},"api_response":"{\\"id\\":\\"tag\\",\\"value\\":\\"by hand\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"tag\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"tag\\",\\"value\\":\\"by hand\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"tag","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"after":{"api_data":"(known after apply)","api_response":"(known after apply)","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"tag\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"tag\\",\\"value\\":\\"deployed\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"tag","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"sensitive":[],"sensitivity_changes":false,"replace_paths":[]}},"driven":[],"driven_by":[]}},"deposed":[],"declarations":{"restapi_object.port":{"ignore_changes":[],"dotted":[],"create_before_destroy":false,"prevent_destroy":false,"replace_triggered_by":[],"arguments":["data","path"]},"restapi_object.queue":{"ignore_changes":[],"dotted":[],"create_before_destroy":false,"prevent_destroy":false,"replace_triggered_by":[],"arguments":["data","path"]},"restapi_object.size":{"ignore_changes":[],"dotted":[],"create_before_destroy":false,"prevent_destroy":false,"replace_triggered_by":[],"arguments":["data","path"]},"restapi_object.tag":{"ignore_changes":[],"dotted":[],"create_before_destroy":false,"prevent_destroy":false,"replace_triggered_by":[],"arguments":["data","path"]}},"complete":true,"reached":[],"inputs":{}}}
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
1	team	90801978-ad1d-4c0d-b093-a6f073b7a8c1	{"topic":"drift","stack":"prod","at":"2026-12-25T15:51:10.370Z","caveat":null,"items":[{"incident":"79c5b4a5a1eb","event":"new","stack":"prod","severity":"high","kind":"out_of_band","address":"restapi_object.port","summary":"restapi_object.port was changed outside the code","changes":[{"path":"data › value","text":"data › value: \\"deployed\\" → \\"by hand\\"","values":{"code":"deployed","real":"by hand","state":"deployed"}}],"notes":["The state has stored this change, so plans no longer list it as drift."],"commands":["driftd revert 79c5b4a5a1eb --config /tmp/.tmpLyDTPY/driftd.toml --data-dir /tmp/.tmpLyDTPY/data","driftd accept 79c5b4a5a1eb --config /tmp/.tmpLyDTPY/driftd.toml --data-dir /tmp/.tmpLyDTPY/data","driftd adopt 79c5b4a5a1eb --config /tmp/.tmpLyDTPY/driftd.toml --data-dir /tmp/.tmpLyDTPY/data","driftd hold restapi_object.port --for 4h --reason TEXT --stack prod --config /tmp/.tmpLyDTPY/driftd.toml --data-dir /tmp/.tmpLyDTPY/data"],"link":null},{"incident":"e97c3e8a0005","event":"new","stack":"prod","severity":"medium","kind":"out_of_band","address":"restapi_object.size","summary":"restapi_object.size was changed outside the code","changes":[{"path":"data › value","text":"data › value: \\"deployed\\" → \\"by hand\\"","values":{"code":"deployed","real":"by hand","state":"deployed"}}],"notes":["The state has stored this change, so plans no longer list it as drift."],"commands":["driftd revert e97c3e8a0005 --config /tmp/.tmpLyDTPY/driftd.toml --data-dir /tmp/.tmpLyDTPY/data","driftd accept e97c3e8a0005 --config /tmp/.tmpLyDTPY/driftd.toml --data-dir /tmp/.tmpLyDTPY/data","driftd adopt e97c3e8a0005 --config /tmp/.tmpLyDTPY/driftd.toml --data-dir /tmp/.tmpLyDTPY/data","driftd hold restapi_object.size --for 4h --reason TEXT --stack prod --config /tmp/.tmpLyDTPY/driftd.toml --data-dir /tmp/.tmpLyDTPY/data"],"link":null}],"list_command":"driftd findings --config /tmp/.tmpLyDTPY/driftd.toml --data-dir /tmp/.tmpLyDTPY/data"}	queued	4	connecting to the mail server (check smtp_url, and ca_file for a private CA): Connection error: Connection refused (os error 111)	1798213870412	1798213885622	1798213877622	0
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
/state/hosted	restapi_object.port	restapi_object.port		742f9e4c8ffffd81c69fde08331f13f0	1	sealed:746e6f82:iKjK5IroaEst+TYiR26JMhEzlYz/XIA+eifkEYbZvUZVArpmt1Kd661EMf9HAhTKXVQQ+PImMRHKOghEBcfNb4NSeo6K3cPV/2YEhBB3s+PpUHipMlUr2PnVe/exckwVl6UpALguhWqXTrYQO3rzlgX577WlLz9l2RrYJQ/gNVKOeHYSF4N56bffL1h+m7Fuc9hvuq/yT6mJpi8rNIx56BGd+MjOk6fVUWCSjfY+6wF1yYwnRFx7DvzM1/b/EDpMfQGNLdT+JI65gq5pYJza0e6Dk0v5s35vQl7Ke8lebHzOJf5aBTy3vvdP7iK1piZvalpKUPtjJ+wrRBUV8r81EkMHL4ZiqSaSaKAIY5VwAQfuNEAvUfaPKh3URqR7I53PIYOrvxQbynA0yYpJ/WG8fnHogzSy++3svp+jDRAmmbQAnN2C6ZEeDGdC7ZP0as4SRiUCV3rvbx3Wg0euIPokIU+AcyAbYd1lpudjbhqiKJWEkFw2XZZMXCPwEv95tsDPp/uKrLfn6Z2uxL52o7RbfyOZYhNCjC0JlPHsapou2vnTRcnsRU9xywtuqbrayUd5cJykDPdkROR69+bUeXDm067Jp2oOIFic898XIWQgCqRSZLomXVyr3aASArvtoKdyfo+uXSUy83iEbsthaRTZiaU0GZpkCSvs3fDDimfPjWAz2Pq/0BIJytL6LOUB7c226OtGqza9qXXyUrZQ5CyMJVJniKvmZ/aSYK7sTOxgfTx9lCfuBKLux307ZhJw03jmmhmAFb/KcwcNYkuDO4i7jwkdZ08iUo283+e78ZDh1oKewOChfgUH0DqYKF9Km2TlOWyTagfbKGl3CwrbUSqbJeL/Fk3xuCmqw+ddg8P0QmX1hcI+1NPG6mGnMoQ2W/azT3aczAbI0YtszFc4/RIQtLy+GJzrj9GFzstULjBvZIGhcEJcIWi8gFOkBhAVK4kziHes9RDkb+MsVeKlUzxjYU9fKnJPYt6rxqgogjOruJE+rNOAl+heauIh3+WKcF8cMxMoh1v3fFyASZWDRceGSz4lySPHjOV2eyt1Bzj5bIXfC61lcgelvPFnY9E+M7V/x06q2xS0gsP0+rG9FhwHJ+sOK8afhw8PzChdB2ApY9Ox5Qci7lN3Lus0GNUzQXFXxAQUn7mbon9wqE1D
/state/hosted	restapi_object.size	restapi_object.size		8259c3e8ec225c6e0cdd9b497a41a7e0	1	sealed:746e6f82:luuAbUAazaUNRb8rz/d7DRCUs1XZaXP8b0FadpngA+YIoPLQyUYD5S7F+WyEgmPV0MWrBOsR1X7tOO17daZ08snYJU2UtJ1e6n6Kr1RUYKN0KAOrlwKuc09eUTxnhTsBTfuJJI0wkc6W3xbsL4ZVNQN5W4i9sUEEiix3mIJXaPtNXuqbGO2cUdiqdwu9WfqbD0VUmYXprgtRitdvyV7Rh4sl56zx8TkzxH+f1z33nBP1ekfsR3Y2o7MeywaOAVuOHsT3OJU4qbiPyW7Wik1rrgr4mqTY2JpjJMn18Y+vfaSltBbw1FUwrZP7xwF8MARo2O5nHO5l9uvqIJMeHa3OiFDfE4jun8cXNlfZ6+Kuo17LGEfplY3xGwk5NpuDqhLIR8AnPqmj9W9qgjjM1G0x9g/6e2UMTNK7kYTulYVnHt+FlsHekJJgy/h8hpJm1Q23Be/lxqC4mIEadLFuDmJ2UKZOj2AdAHjLW2/pltr5wMqlhULL9EMAAhghPhMPARQ5cEurd28/VuS3UIxA7Or3e6GJkieYGOVnVXU0c0cgG3QiOrz+5z5WLWslX2k8KlunrJxAOoS2clhsk8crdzOJpIVz7a3cSauclrEtmSNCmt5irkK+992BxdIK2ilkecnHfFEEPgA6afZRu8eXZs0PDBJV+NHGLYZJz8rdN+IDOoGk8MaF0xZ+BAeGzUPzoAz3fmVoTPY7pmm9AHTv3p78gbEcK1WucD0oTNg2ehb8zSwYg2KXQ1uliVBec6YlBKw7kQvNB8d79YnTgwCOu+SchMvp1TVS9/p6XaGI3IEPHIOUtAASGvLyDJLc7Lx4t3NcPDJFvtZ8jV+6m4XM/bmYcpxxRaajja7kKQBLVNICPl8t9CT/H2nbg3tPj4c1ebYIirGJk+8h9i001DsJRlFlYMp6ildIsI9rD5n8J4wCkDjrZkL+eUYqb7R+8P0wuw6iKiEEyJDAtPje+gLO3tOsDtCrR3PoBFZv2TH4uVmJed2pKMENRRkhFkwiLeQ8HFn7fhTIA8LFJh/3B4RuJjZfzCh/Rr1Tmwj+iLOnE+CW+sm7aSVr0xUJiR4OfVDF50ewfoYOSfK1XRSq8y4Dn6eCqy12W6aVvTfShRWVi5QC28tRWgHmddRTwEplZCO8bcT/kX8aiamxMWjV4vYF
/state/hosted	restapi_object.tag	restapi_object.tag		1f4f28c8f9a4bc25644cd2e5d633645d	2	sealed:746e6f82:DXiS+6UMxgBCHgk+HHPQglGKCtSZhgX4H2tD+RKHJdk+2lY5zMFvVOKUWHjK7uSgQa+IomRkUOR3SGx2dcG3/he86c9oA6ddZyCf8q9ZtFnhqiW3vR6A+vYvvOHFcW4Jad+s1KkDwoLWLsQoDO4pnIBOeXPM/HD51PAw0zviYSPkIWkrnFQxUg09iLphDbtz86x23jwLPPKxHIU+rkU3yT+i3VLse4d8rhaf9urlStbH8eQSymQrDhmFlj2VSLnz0401vL0nYbHYZz5bJ729IBh+etSVjCebJc1vhUgf5R7efBTGgvt1ZhbWh8HNwBmeBmJN1JJB3f4N6eqCBcl7Z11JSeX6Cbn9wz0hfs6yajDlTzBW1syJHVNmJ9Sr1AaGO8P8Ar1G52xr/LlTc5WNYpEMLp/MMUXb5ZckgToVCGf32uzojkuJaXRqB5aH9pHdmWiv39tgKN2hghr5EADqU0bD7B8CX6p374fpAs9CIqqQMKpkvhPm877R+wOp+qtBtaP9ASh/QA4qUPmjW8a6kAWPYsLAumNDHpBNLBNPz801wIIbdGJ6SqMm7DbtDdiIHRdv0S/VYDf+bTthl+HyCTIYQHedItjoeh4KYbutP9pLl8Zr3ZheqwuUZzuWq9aldmxP4Gp53IUDZgzuSIR1LsA7N/2sCNrLzJzJ7ef5h3rj3SpjVPHjNJX9B1X2gnYx7wPmB7EDIyDYNqlSdazqbA5ivteuwu1q7NZOnhKE9qMJyOhZFDx0BwG4n2+6l7vRDf4QG8taotyRDRB/e5HOR0AKFQvwWU19r2IryswEvUCxMZl6tCe65xl8PY+p3COe51EwNnvRmFrk8ADPNFLSHMJTh5Um2bK+R7Q9u4Ur+aGnOwTPf2xkdC3V4o5zgjNg95Q3mc5/VUr9dQQmu5EpCjIqxAMP4YczAVNQ5gFmeKeC46iqizj61f9Adb3VbuwSaAJ0++6CAXcCkGXOmVgy3r8QNT324znC2t19SYrErd9UF8jJs/bnPVUMlbKFRfM7Zx9cHy1aq1um/+l/DYErZwPLKMin3P1fxCAYvKhktp7X7Q1Gvk2N2oSbPBpb9WTk+xRauaHqmQLzR4j+0pha2sho4DpuvhwaQjTZQ1uR36IR/raShTHnlAtPjVvwP+J3f0GIMXa1
prod	restapi_object.port	restapi_object.port	restapi_object.port	1f3a8c591c75292f8c147a50e203b45a	0	
prod	restapi_object.size	restapi_object.size	restapi_object.size	3195ea2ac860f56b7be646344fb7305e	0	
prod	restapi_object.tag	restapi_object.tag	restapi_object.tag	e42f842725bd5c54cea8ddf438977c62	0	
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
horizon	1790437870525
\.


--
-- Data for Name: stacks; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.stacks (name, location, lineage, serial, status, error, scanned_at, failures, took, watched_since) FROM stdin;
prod		4c1cb5eb-5c26-47d7-eaef-3e200e4ecc7a	3	drifted		1798213868353	0	2157	1798213854199
\.


--
-- Data for Name: state_changes; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.state_changes (stack, version, address, change) FROM stdin;
/state/hosted	1	restapi_object.port	added
/state/hosted	1	restapi_object.size	added
/state/hosted	1	restapi_object.tag	added
/state/hosted	2	restapi_object.tag	changed
\.


--
-- Data for Name: state_history; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.state_history (stack, replaced_in, address, version, body) FROM stdin;
/state/hosted	2	restapi_object.tag	1	sealed:746e6f82:Qon3DfDAl3T9/x+lxDY70jhBmzJ+dMBDIXncyRXoC5MwDhFp8U+YOh1x9Ra9y8OUsnJCP/wrRwAPfKUu71Isd9gAT9tVTU6CEUsUEmiA81hlqjzsI6ps8SrYc8WRsohVGHqT4IK5zWWkwjOxjOMCAtmnx0UgYUWycGWpZffImf5vhJmRwe9VYUdqg46QcP8eZRrR1qbc/t4+bogQIm6eTc8aGvG2RdS9YseH77a9oeeK8Tu0fGl6Iki+DBe39mwFlDxMfNthQy8xPDUnMI6exXvlLt8fHWQMs6F9/xkuMVmh6+dhS+i86H6l8mwWp7vKZgBE2qRmn+fzy0mpmGN/1R4gIzKgmLgTbszAAkHYqk5d5eAV3IoZSsog/Me3ocUMhNiP7TsDZnoH3tD0i6O+dD6ekmEwnir/TLiLLtZvMz8D6MC9CQuYp4qAUJdG0Xj9eEkZrLDSGz+OvUgBZEbd+FBNnYmpqroYzw0jKb3tCGiKPcEGXMMcH/f1HR6Bx+xxina5vJsyw3NL0fUeY1g+lNw9RxSoZNbSnp1MHhWYvrMoNfRkcOzilm8XxYKYu/GgrS2MeGzi9TGSbomyfL6NEASBACzt1mbet8gwrtkh2rGQW9Hg1F8KTsgOZYbt6AK8zZs4UZd33qUQRxa7y+bfJnEmoCUtSf5fLUQqfquQ5aPeZauLevBtx7M3Fdb6fThPFall0BZuIHkCrQ0WV9ej2EI1AfHR8NDWmUouXK5pPmw5r0XZY81w/FwSQct97QUQghskeoXOBVYGoSS2uwHsrurih9JSr/tIi4qP6qy4AlyWCMDVGZ8wx0GPsG1WQDhFWzMdlVIobWiW5/FPakXwpoXHuhZMmHTs7c2cXNlew47PheqOwwSv0+axlT3KtED2BRB1Yh03JexhCWIf1mAdZrBTdid5W71v99IUy/vc8jm2nLsmsd7Zoth06M0FVH3INfoPG3d+TpmKJtjTYQItff+UAdoRn798k3HtJpPKFgD6yBoa4K47jo6/xMJbqXYHknnyDQ3b7QeZ7b7pMPRhdlEU45jwFIk6YKgLdh/tpsfDXk+OlSyEl18WZ0979iiVkjlv6ya4FoD416DZ8Yo3zIfJkc9u1IEb75DzIWg+E7M4dQ66bcTTHi20R7q3p81TfA8DuegX2sWR
\.


--
-- Data for Name: state_parts; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.state_parts (stack, address, version, body) FROM stdin;
/state/hosted	:header	1	sealed:746e6f82:fHBtLXuIT06Qf6BzWxB3GQBU1jQAuYUcC6XduF+bXHnz4Mnm9x8wQ6FXfb7vlK9nlUoLjJ8c134MCtXCOyxInF+uRc4vxgUDO6ZqCWIHjG5dUj23pTJR4JVIKcMtPiWVqy+QQEFIBdHk1MsERQUECuIUwCaDZnI+ZaB8wDKD4Tz8UiDlN62U8PItcyC/SEg=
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
/state/hosted	1	4c1cb5eb-5c26-47d7-eaef-3e200e4ecc7a	2		9
/state/hosted	2	4c1cb5eb-5c26-47d7-eaef-3e200e4ecc7a	3		10
\.


--
-- Data for Name: subgraphs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.subgraphs (stack, name, resources, status, detail, attempted_at, checked_at, failures, took, watched_since) FROM stdin;
prod	restapi_object.port	1	drifted		1798213868353	1798213868353	0	2159	1798213854199
prod	restapi_object.size	1	drifted		1798213868353	1798213868353	0	2159	1798213854199
prod	restapi_object.tag	1	clean		1798213868353	1798213868353	0	2159	1798213854199
\.


--
-- Data for Name: transactions; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.transactions (id, stack, at, actor, kind, subject, detail) FROM stdin;
1	prod	1798213854479	root@vm	snapshot		{"added":{"addresses":["restapi_object.port","restapi_object.size","restapi_object.tag"],"count":3},"changed":{"addresses":[],"count":0},"removed":{"addresses":[],"count":0},"serial":1}
2	prod	1798213858398	root@vm	drift_opened	79c5b4a5a1eb	{"address":"restapi_object.port","changes":[{"code":"deployed","inside":"value","path":"data","real":"by hand","state":"deployed"}],"kind":"out_of_band","severity":"high"}
3	prod	1798213858399	root@vm	drift_opened	e97c3e8a0005	{"address":"restapi_object.size","changes":[{"code":"deployed","inside":"value","path":"data","real":"by hand","state":"deployed"}],"kind":"out_of_band","severity":"medium"}
4	prod	1798213858399	root@vm	drift_opened	45422fc5538c	{"address":"restapi_object.tag","changes":[{"code":"deployed","inside":"value","path":"data","real":"by hand","state":"deployed"}],"kind":"out_of_band","severity":"low"}
5	prod	1798213860370	root@vm	revert_intent	45422fc5538c	{"address":"restapi_object.tag","automatic":true,"changes":[{"code":"deployed","inside":"value","path":"data","real":"by hand","state":"deployed"}],"reason":null}
6	prod	1798213862276	root@vm	revert_outcome	45422fc5538c	{"address":"restapi_object.tag","automatic":true,"reason":null,"status":"reverted"}
7	prod	1798213862289	root@vm	drift_closed	45422fc5538c	{"address":"restapi_object.tag","because":"real is back at the expected value"}
8	prod	1798213864385	root@vm	hold		{"address":"restapi_object.port","reason":"an incident","until":"2125-12-26T09:51:04.377Z"}
9	/state/hosted	1798213865119	root@vm	state_write		{"added":{"addresses":["restapi_object.port","restapi_object.size","restapi_object.tag"],"count":3},"changed":{"addresses":[],"count":0},"operation":"import","removed":{"addresses":[],"count":0},"serial":2,"version":1,"who":""}
10	/state/hosted	1798213867028	root@vm	state_write		{"added":{"addresses":[],"count":0},"changed":{"addresses":["restapi_object.tag"],"count":1},"operation":"import","removed":{"addresses":[],"count":0},"serial":3,"version":2,"who":""}
11	prod	1798213868710	root@vm	snapshot		{"added":{"addresses":[],"count":0},"changed":{"addresses":["restapi_object.port","restapi_object.size","restapi_object.tag"],"count":3},"removed":{"addresses":[],"count":0},"serial":3}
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

SELECT pg_catalog.setval('public.outbox_id_seq', 1, true);


--
-- Name: transactions_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.transactions_id_seq', 11, true);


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

\unrestrict Z6R8B6YkjgpkZFrZRrmOftTkBycZfrl783hRy216zo3THS3CSERvphRQLzjc9iS

