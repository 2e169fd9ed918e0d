--
-- PostgreSQL database dump
--

\restrict RhNojNUDLFrpdhicW3f35jdpZYO5JKcEKiRgDF7nNH5FdRCcUcfxNPY6s6kCRt4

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
1	graph and findings	2026-12-25 19:45:30.256644+00	t	\\xff05b07eb4e97225d093339f1375743d67aff66ff6e8ffab28e04ee30b7b1d1ef91bde5a9051c1befa543fcee365fbc1	21744233
2	outbox	2026-12-25 19:45:30.278915+00	t	\\xda1e200bd878ce6142021714c23f5c89a7874b43234d51f397c29e5e1e5a2fe74dd78097d524b6cbfbc9602456971d6b	3341645
3	scheduling	2026-12-25 19:45:30.282569+00	t	\\x1254c661a3132f23b8a6ac64e17a9af13c066f0150ec85d5293ae951615cb490d90d4a0fb872052db7a3870d6d8d3521	5101346
4	hosted state	2026-12-25 19:45:30.287956+00	t	\\xd0366d63b03aff7c71d3de9080c02b43c0fcd09804825aad335f9373377e9ac64823aaa798194d31c83595e337708770	8048138
5	pages	2026-12-25 19:45:30.296238+00	t	\\xa3f41287b652e64a74d5caa863bea0c8d018d4c19d106f61e2139c8cbed73a5415f86be5363f93c318381de7ff60bc1f	5098902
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
team	stack:prod	{"told":{"79c5b4a5a1eb":{"at":"2026-12-25T19:45:33.674Z","fingerprint":"13921ccc52712ca6fdfaf89b","severity":"high","revert_failed":false,"was_immediate":true,"refusal":null,"all_clear":{"incident":"79c5b4a5a1eb","event":"cleared","stack":"prod","severity":"high","kind":"out_of_band","address":"restapi_object.port","summary":"restapi_object.port","changes":[],"notes":[],"commands":[],"link":null}},"e97c3e8a0005":{"at":"2026-12-25T19:45:33.674Z","fingerprint":"13921ccc52712ca6fdfaf89b","severity":"medium","revert_failed":false,"was_immediate":true,"refusal":null,"all_clear":{"incident":"e97c3e8a0005","event":"cleared","stack":"prod","severity":"medium","kind":"out_of_band","address":"restapi_object.size","summary":"restapi_object.size","changes":[],"notes":[],"commands":[],"link":null}}},"digest":{"items":[],"due":null,"list_command":"driftd findings --config /tmp/.tmppeqz7H/driftd.toml --data-dir /tmp/.tmppeqz7H/data"},"undeployed":{"items":[],"due":null,"list_command":"driftd findings --config /tmp/.tmppeqz7H/driftd.toml --data-dir /tmp/.tmppeqz7H/data"}}	0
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
45422fc5538c	prod	restapi_object.tag	restapi_object.tag	out_of_band	low	1798227931167	1798227931851	real is back at the expected value	{"id":"45422fc5538c","stack":"prod","address":"restapi_object.tag","subgraph":"restapi_object.tag","kind":"out_of_band","severity":"low","rule":"data of restapi_object.tag* (driftd.toml)","absorbed":false,"changes":[{"path":"data","inside":"value","state":"deployed","real":"by hand","code":"deployed"}],"reason":null,"next_deploy":null,"action":{"status":"reverted","reason":null},"first_seen":"2026-12-25T19:45:31.167Z","last_seen":"2026-12-25T19:45:31.461Z"}	{"state_address":"restapi_object.tag","object":"9636ea6ec0f323754dbdb9e9902aa594","state_moved":false,"evidence":[{"delta":{"path":"data","inside":"value","element":false,"before":"deployed","after":"by hand"},"other":"deployed","code_decides":true,"mentioned":true,"absorbed":false,"is_stored":false,"undoes_drift":false}]}
79c5b4a5a1eb	prod	restapi_object.port	restapi_object.port	out_of_band	high	1798227931167	0		{"id":"79c5b4a5a1eb","stack":"prod","address":"restapi_object.port","subgraph":"restapi_object.port","kind":"out_of_band","severity":"high","rule":"data of restapi_object.port* (driftd.toml)","absorbed":true,"changes":[{"path":"data","inside":"value","state":"deployed","real":"by hand","code":"deployed"}],"reason":null,"next_deploy":null,"action":{"status":"none","reason":null},"first_seen":"2026-12-25T19:45:31.167Z","last_seen":"2026-12-25T19:45:33.674Z"}	{"state_address":"restapi_object.port","object":"bfc9dba802c47a838588e6efa8b3f938","state_moved":false,"evidence":[{"delta":{"path":"data","inside":"value","element":false,"before":"deployed","after":"by hand"},"other":"deployed","code_decides":true,"mentioned":true,"absorbed":true,"is_stored":true,"undoes_drift":false}]}
e97c3e8a0005	prod	restapi_object.size	restapi_object.size	out_of_band	medium	1798227931167	0		{"id":"e97c3e8a0005","stack":"prod","address":"restapi_object.size","subgraph":"restapi_object.size","kind":"out_of_band","severity":"medium","rule":"no rule knows this path","absorbed":true,"changes":[{"path":"data","inside":"value","state":"deployed","real":"by hand","code":"deployed"}],"reason":null,"next_deploy":null,"action":{"status":"none","reason":null},"first_seen":"2026-12-25T19:45:31.167Z","last_seen":"2026-12-25T19:45:33.674Z"}	{"state_address":"restapi_object.size","object":"94eabaa3474ff3f696ff591867328e8c","state_moved":false,"evidence":[{"delta":{"path":"data","inside":"value","element":false,"before":"deployed","after":"by hand"},"other":"deployed","code_decides":true,"mentioned":true,"absorbed":true,"is_stored":true,"undoes_drift":false}]}
feeca382632d	prod	restapi_object.queue	restapi_object.queue	code_change		1798227933674	0		{"id":"feeca382632d","stack":"prod","address":"restapi_object.queue","subgraph":"restapi_object.queue","kind":"code_change","severity":null,"rule":null,"absorbed":false,"changes":[],"reason":"a deploy would create it","next_deploy":null,"action":{"status":"none","reason":null},"first_seen":"2026-12-25T19:45:33.674Z","last_seen":"2026-12-25T19:45:33.674Z"}	{"state_address":"restapi_object.queue","object":null,"state_moved":false,"evidence":[]}
63741a8c9a4d	prod	restapi_object.tag	restapi_object.tag	code_change		1798227933674	0		{"id":"63741a8c9a4d","stack":"prod","address":"restapi_object.tag","subgraph":"restapi_object.tag","kind":"code_change","severity":null,"rule":null,"absorbed":false,"changes":[{"path":"data","inside":"value","state":"by hand","real":"by hand","code":"deployed"}],"reason":"the state moved and the code did not: either a deploy from another commit, or a change by hand that an apply has stored","next_deploy":null,"action":{"status":"none","reason":null},"first_seen":"2026-12-25T19:45:33.674Z","last_seen":"2026-12-25T19:45:33.674Z"}	{"state_address":"restapi_object.tag","object":"9636ea6ec0f323754dbdb9e9902aa594","state_moved":true,"evidence":[{"delta":{"path":"data","inside":"value","element":false,"before":"by hand","after":"deployed"},"other":"by hand","code_decides":false,"mentioned":false,"absorbed":false,"is_stored":false,"undoes_drift":false}]}
\.


--
-- Data for Name: holds; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.holds (stack, pattern, reason, actor, expires_at) FROM stdin;
prod	restapi_object.port	an incident	root@vm	4922430332189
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
prod	corrections	[{"made_for":"13e2bc85618f295762f9b3c65c6c13c3","made_at":"2026-12-25T19:45:30.947Z","corrections":{"sealed":{"restapi_object.port":{"previous_address":null,"importing":false,"reason":null,"movement":{"action":"Update","before":{"api_data":{"id":"port","value":"by hand"},"api_response":"{\\"id\\":\\"port\\",\\"value\\":\\"by hand\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"port\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"port\\",\\"value\\":\\"by hand\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"port","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"after":{"api_data":"(known after apply)","api_response":"(known after apply)","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"port\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"port\\",\\"value\\":\\"deployed\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"port","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"sensitive":[],"sensitivity_changes":false,"replace_paths":[]}},"restapi_object.size":{"previous_address":null,"importing":false,"reason":null,"movement":{"action":"Update","before":{"api_data":{"id":"size","value":"by hand"},"api_response":"{\\"id\\":\\"size\\",\\"value\\":\\"by hand\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"size\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"size\\",\\"value\\":\\"by hand\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"size","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"after":{"api_data":"(known after apply)","api_response":"(known after apply)","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"size\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"size\\",\\"value\\":\\"deployed\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"size","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"sensitive":[],"sensitivity_changes":false,"replace_paths":[]}},"restapi_object.tag":{"previous_address":null,"importing":false,"reason":null,"movement":{"action":"Update","before":{"api_data":{"id":"tag","value":"by hand"},"api_response":"{\\"id\\":\\"tag\\",\\"value\\":\\"by hand\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"tag\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"tag\\",\\"value\\":\\"by hand\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"tag","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"after":{"api_data":"(known after apply)","api_response":"(known after apply)","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"tag\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"tag\\",\\"value\\":\\"deployed\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"tag","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"sensitive":[],"sensitivity_changes":false,"replace_paths":[]}}},"digest":"8a5bca90180684a5d161da4406e3518c"}}]
prod	provider versions	{"serial":3,"with_state":{"hashicorp/restapi":"3.0.0"},"current":{"hashicorp/restapi":"3.0.0"}}
prod	code plan	{"made_for":"246c90025c859a9120c139f8cc37bfc6","made_at":"2026-12-25T19:45:33.469Z","plan":{"pending":{"restapi_object.port":{"change":{"previous_address":null,"importing":false,"reason":null,"movement":{"action":"Update","before":{"api_data":{"id":"port","value":"by hand"},"api_response":"{\\"id\\":\\"port\\",\\"value\\":\\"by hand\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"port\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"port\\",\\"value\\":\\"by hand\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"port","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"after":{"api_data":"(known after apply)","api_response":"(known after apply)","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"port\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"port\\",\\"value\\":\\"deployed\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"port","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"sensitive":[],"sensitivity_changes":false,"replace_paths":[]}},"driven":[],"driven_by":[]},"restapi_object.queue":{"change":{"previous_address":null,"importing":false,"reason":null,"movement":{"action":"Create","before":null,"after":{"api_data":"(known after apply)","api_response":"(known after apply)","create_method":null,"create_path":null,"create_response":"(known after apply)","data":"{\\"id\\":\\"queue\\",\\"value\\":\\"deployed\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"(known after apply)","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"sensitive":[],"sensitivity_changes":false,"replace_paths":[]}},"driven":[],"driven_by":[]},"restapi_object.size":{"change":{"previous_address":null,"importing":false,"reason":null,"movement":{"action":"Update","before":{"api_data":{"id":"size","value":"by hand"},"api_response":"{\\"id\\":\\"size\\",\\"value\\":\\"by hand\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"size\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"size\\",\\"value\\":\\"by hand\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"size","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"after":{"api_data":"(known after apply)","api_response":"(known after apply)","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"size\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"size\\",\\"value\\":\\"deployed\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"size","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"sensitive":[],"sensitivity_changes":false,"replace_paths":[]}},"driven":[],"driven_by":[]},"restapi_object.tag":{"change":{"previous_address":null,"importing":false,"reason":null,"movement":{"action":"Update","before":{"api_data":{"id":"tag","value":"by hand"},"api_response":"{\\"id\\":\\"tag\\",\\"value\\":\\"by hand\\"}","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"tag\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"tag\\",\\"value\\":\\"by hand\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"tag","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"after":{"api_data":"(known after apply)","api_response":"(known after apply)","create_method":null,"create_path":null,"create_response":"{\\"id\\":\\"tag\\",\\"value\\":\\"deployed\\"}","data":"{\\"id\\":\\"tag\\",\\"value\\":\\"deployed\\"}","debug":null,"destroy_data":null,"destroy_method":null,"destroy_path":null,"force_new":null,"id":"tag","id_attribute":null,"ignore_all_server_changes":null,"ignore_changes_to":null,"ignore_server_additions":null,"object_id":null,"path":"/objects","query_string":null,"read_data":null,"read_method":null,"read_path":null,"read_search":null,"update_data":null,"update_method":null,"update_path":null},"sensitive":[],"sensitivity_changes":false,"replace_paths":[]}},"driven":[],"driven_by":[]}},"deposed":[],"declarations":{"restapi_object.port":{"ignore_changes":[],"dotted":[],"prevent_destroy":false,"replace_triggered_by":[],"arguments":["data","path"]},"restapi_object.queue":{"ignore_changes":[],"dotted":[],"prevent_destroy":false,"replace_triggered_by":[],"arguments":["data","path"]},"restapi_object.size":{"ignore_changes":[],"dotted":[],"prevent_destroy":false,"replace_triggered_by":[],"arguments":["data","path"]},"restapi_object.tag":{"ignore_changes":[],"dotted":[],"prevent_destroy":false,"replace_triggered_by":[],"arguments":["data","path"]}},"complete":true,"reached":[],"inputs":{}}}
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
1	team	0a4b8f8e-cf39-4617-a603-de4d530149a9	{"topic":"drift","stack":"prod","at":"2026-12-25T19:45:33.674Z","caveat":null,"items":[{"incident":"79c5b4a5a1eb","event":"new","stack":"prod","severity":"high","kind":"out_of_band","address":"restapi_object.port","summary":"restapi_object.port was changed outside the code","changes":[{"path":"data › value","text":"data › value: \\"deployed\\" → \\"by hand\\"","values":{"code":"deployed","real":"by hand","state":"deployed"}}],"notes":["The state has stored this change, so plans no longer list it as drift."],"commands":["driftd revert 79c5b4a5a1eb --config /tmp/.tmppeqz7H/driftd.toml --data-dir /tmp/.tmppeqz7H/data","driftd accept 79c5b4a5a1eb --config /tmp/.tmppeqz7H/driftd.toml --data-dir /tmp/.tmppeqz7H/data","driftd adopt 79c5b4a5a1eb --config /tmp/.tmppeqz7H/driftd.toml --data-dir /tmp/.tmppeqz7H/data","driftd hold restapi_object.port --for 4h --reason TEXT --stack prod --config /tmp/.tmppeqz7H/driftd.toml --data-dir /tmp/.tmppeqz7H/data"],"link":null},{"incident":"e97c3e8a0005","event":"new","stack":"prod","severity":"medium","kind":"out_of_band","address":"restapi_object.size","summary":"restapi_object.size was changed outside the code","changes":[{"path":"data › value","text":"data › value: \\"deployed\\" → \\"by hand\\"","values":{"code":"deployed","real":"by hand","state":"deployed"}}],"notes":["The state has stored this change, so plans no longer list it as drift."],"commands":["driftd revert e97c3e8a0005 --config /tmp/.tmppeqz7H/driftd.toml --data-dir /tmp/.tmppeqz7H/data","driftd accept e97c3e8a0005 --config /tmp/.tmppeqz7H/driftd.toml --data-dir /tmp/.tmppeqz7H/data","driftd adopt e97c3e8a0005 --config /tmp/.tmppeqz7H/driftd.toml --data-dir /tmp/.tmppeqz7H/data","driftd hold restapi_object.size --for 4h --reason TEXT --stack prod --config /tmp/.tmppeqz7H/driftd.toml --data-dir /tmp/.tmppeqz7H/data"],"link":null}],"list_command":"driftd findings --config /tmp/.tmppeqz7H/driftd.toml --data-dir /tmp/.tmppeqz7H/data"}	queued	4	connecting to the mail server (check smtp_url, and ca_file for a private CA): Connection error: Connection refused (os error 111)	1798227933698	1798227948808	1798227940808	0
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
/state/hosted	restapi_object.port	restapi_object.port		742f9e4c8ffffd81c69fde08331f13f0	1	sealed:746e6f82:W2stpnERExPVNTk2Xe67UMZutXQMt8meBVMi9ouSeZJY2t8T2iXZCDph8LAEx5CciGL+Qh4Iy95xK4WbDtyxAUBH8CtXREAqi4KGSYVRoUJnYMmOIp5/IInHpSPlZNtREUQ6zRtsgO0jGcA28KhXYlSUuEkyn7wnN+rtfmlwAgNANoneDa9koKxgpAMF/IZjyzFTBY0C7t403p1HZmawQf1vLrt0G5gapujLgosV8sTqQWz2ZgY7gV5GpC8D+QlunH6eMSeEulM0LNg1kn4N1laWwjXWbzclspaiIoRe4jfw5DH5xQDJrA0P0UmkBMhG+tXairEpAmZdoVbqFt5BLKWu3C5yUxsscq7G3Wx9a5pRtQ9IhsEP+EdW6qrjeeo2ZD4zxSO0kSCWSkDGZKeoouJ6DsuPEV8FQ5boxsRaAVXRQ2YmhKJfWVVkqu2FqEGfGmGdkLyteEPWOoUeMmhb5e0MlLgCgET8sT6y/7SLhJ3HUh5IPZ3d4Ze71a/QzAVcLZduHP9sabPyLx3+UgvkrdsJo0gbRoYqu9vUxa5xdEIXThS/02IWEa5Lm/ql18WWEl7Lrj7pW9vTwxQ9WuIOl7D64Xxqi68XZqM5P2IFPLCwc4x9xMIehAK1uYtl7zLyNsV0Fe9R4Y7UOZagmbYnP4lQmpKVnqTeK0XClQpNsi3cvXaj3lo2JynHhwFqVZggCnp1vOBT0Cil+G66q7+rFCTAazvwwqNB7lf52YwIKmkjvBvUYhIDvZREJVO7ZOptfRvjlObauzEWRpy80kyXiOX0p1qcyIXrZy7irT/ht3qJtPTukKeWNN1weQ4rFKQinbBHTyxKaCPdId3GsudFotKqJ61rPgfwXsi24TLPLJ3MB/V0xpwCICkiz1FypeVU9y3GclLFEIfKWIcZz17ku4rFrJAFMVXd7rbyQLVXVikQUPZb+HaiQL2gAYYWBOqqQD8k+Pmfr1qbpLQ2QpTyqvt3VYF1oQ9lFOi0A6XqNhYKOmhcRNF5fkK4sHN1oDhB0blsuVQlZvB0e4unaqyzQJRCmT3eGrME3wkfliSkrALjMn8VgWAw1hD4TbDRFyJzQ1DlR0j+p/paDoUf/zR2F+mHveG2b690Krr4rJtDh4cQNQZv9wSFV6r0QAjOhcerg+HaC0FHBSX6twz2
/state/hosted	restapi_object.size	restapi_object.size		8259c3e8ec225c6e0cdd9b497a41a7e0	1	sealed:746e6f82:DESOnnpzYXp2dSL7xygdfHz/OUy7cTbCYlfJFRiwNP8czSoY11Dg7hmFuOEIoV/ovZBIYP3tC7jBnXZWeZD14/JnWkyRJ0hCvh1eFOgaNBr4zuLsuQMyUgre1UISPJakyBpvH+QB6+MJ1B1Et8QIxhYr2B+JYK6NHN41Ud5btsRDnZd8cm8e+ho2W32SMK6fY4+0UXNh8olYSBCQurVdp/CudpPhUoqwQVEVu67ldUeZXooOV4HEDRieNUhq/8TNAgG29H8haKv4s8nK9r7Se260T4cY6wmgG4+BRv3LMpvTJm+qTtRwpQiH/yOnEyVUGQtvWxypF5qAn76Y+gr4fGcDIb5llslG3y7jf4Udthw21FsnB6XDJhjckb7+Su8iL+a4yZXWT9KJyb4rIBSPtoGKWP/e6QOQnXOA33n3z4iAy+t99G7q/urs+NJWxUkrwJR19w6AsL9ag5Tg/ZnqPLmNCMpqm8vlKTnf4VI8TA9/rAJG8xdDjDhFt6WJAev/56GTEyBhGCAzNo3PGogV/tY4JR/bHnAwEKiowvKchtLpNCsZOfqKieIYfEJojNOsw028BHFwRp7OcwUSIT6t6t41TR10ed+rs8QStlfAlYIHdv2/qh81x8Oh2bExm06qvKZqzmRTk+56L5Sqw0V5LgOen92ETKCYU/doyQqEcXzOfeWjve3HsjKOvetsOySZ59ThQGletXiCi0jUNJzAWjJmW0S+ulUsI1ldyIIX2hMNilCeGb4WUvlrFYIumpWupz7dSuPia852+QKY1lSY7uNrWN1StMronOrwkuf3yME0iSFg0UZ/j0fTDLLAKxpqRHre79hSj3vGlgUjp0Ngmsc4YbanEEzRA+CKPkMmeG10zcJcFuoXDBCbU0+nVIjLFubbfxzS0FaAaGVmh6QOJ0fs9NvK1mdCgIBfgMLxBuwb2pHWhbDKeVniXsBBMCgOq/bmoc5gdHMPV2s3jk3Zjrgzg/MDw6rCu0545BjjDX0r3TnfizTd/Omh3OMVdsHI+ZgeA+EG1OYGkenRN3L8v5ohYnQwuWoAPj18Rh6RS4b24+tuYwN/UskrLYyQNTdZcfaXNdBBHKOiblO3WFPhTFuwWCB5LruAtMJh1Cr/9DDq1ihNSA91X82ZXccU6ZIg9sP+XR8EgzIDKIru
/state/hosted	restapi_object.tag	restapi_object.tag		1f4f28c8f9a4bc25644cd2e5d633645d	2	sealed:746e6f82:hcSON4oFnZq6GsEbZdi6LkFuI939Bx6OqnSusReJ9zulPNgS4yGAdPaYolMpDiGvd3NsgWjK8Ay4zChQ84yLfA9mXvE5jJC371B/NjL1Sd/hi6Kc21hmsZe9zmp6djSB89ADtIGtTA4G1tRBHuryFrDaY9Z3kytY+iS0IsLmr/sAblSwe1VGquefu5TWjDUfP7kMr7iTgRzDzMYXevob0tTBLl+xuAyA7gmRPap169vNeXcwY8CpgRjKFJvhtgkbsDxs95rPh2gu24tvgU/WcJkHtf8nulJK03/d/hLM8v9kP63QguYR8hHC+gBm7RbPs4uzA0aL6jz2x1KMjAQzAmSGJ3ZJX4fol761b2d0ik2pjWpW1YAXDjmt8oNp1vDUFg8ZU/+MXk30OdEswybO8ApouRRupaPfsvN1g1R7m+7G0DQPAb7hAd7G6ZVR/rLj/YvZQxVlAmpqp7dGHAllJu59tndFP8ErI1+KAVVKogPPLh2im4ZaF7O1p7zv+w7WhPiNo64SuqWBZrk5QQn+HmE+lHWtWtOEc9j/6Yu282vRE7y7kBpgbkMbi2aD3yROIudlIrUwvrcycg3CGFRBO7ES4hnBf02evDBpZG+hygVridnIDZI8gPAaHMxsmld9wcUFpKYzzqOG9dNPLmaeL0lL5mXI3jxxK5Y8RWlLr7twBkZaKXwHregtQbUMcj0zpCsuP9+ZBFIuPk7J5W3ZlzRU7puKOG87zNvzpSPmclFzqKOutvVCjmpm57wPA7Lw9uGsHylzpF9d2ebLe9ir0A6diW+j9xdEHqgX3lbKgHWanPJMwYDQ3tg+zb6z+cqRIqmtq8pbIN1WYTV6ghYOckwTVQ1JgjqY5HH1/M1FLwoZ/JUfQBEMPt3U2uV/MqbxyXoAND+QYwt1QlnFT/SeMO5+oK6kj33EXCLfI7wH04odGJ39Wrc96Sv2xfOh4gZU42j3jT4itundyPea2Z4EjxCmk+xcy2nd9rHYITCceeAwCknPA16V3l4UlNhKb4fwE3QYruyspRuSNNe/JgCCIN6AYer9zR3M+aEN0Jls0mHkv2ZpO38b9lutCL+RI+hLIj9qLUd6o9RqkbeGWADuZTv6BA1CLJhldk4piwLecpsUuIMrdSqb4sdK6gFoewr495moxuQh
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
horizon	1790451933766
\.


--
-- Data for Name: stacks; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.stacks (name, location, lineage, serial, status, error, scanned_at, failures, took, watched_since) FROM stdin;
prod		cbf52109-c244-f57b-a22d-a6916f78a00f	3	drifted		1798227933211	0	500	1798227930348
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
/state/hosted	2	restapi_object.tag	1	sealed:746e6f82:L7IozkxLqEoBGPEEDY25HUyaS+xk0IPZQw+N8aoR7qDJ2yedbdojTxuGIuWJos46unI6X+pwiASBtmFJ/jNWmFuOg880OjHZ8Jfkz9d+atmuSeVI3tddrzArO+iOUGei/XNmwKGRteO3oB03PMW1ReMLrZHfis1A7O90AvXKLYFhCP0FyzV8LyKfMIlCZkrV6NfWQhl/P3fT1TvpX3xcSt2xi5wK7nLPXSMrYD2G9+RL42KBtrmowovzmBFRR4V5IIGz0VGUtoY5K3wlekLIgL9X932chMQBm2CLtKOrrUrZkfuBf3Qu++OeVv827TnhI7BNSMtfadhv2hXBQmUrAB4+p9L8hCQ+gwIccUk6VkCtOQq5LVgKnpXmPBgTI2LPryMIsA5eHjHeTZYoJitARkklHqSHsO9AfFiGVeKNdhDKh3vemrqTUN6DPoQt/+AYQzXdXiccc7q6EjtDrNJdTLk4GXDViyHx/GieAmGtSjJlXfQuK+K9hR++SC4JSIlCiYnZO71I/ZJ/U/wXkv0M7T1YNx2i9r/AK2N+mGOhU0SXIcklbXfhy62JG6lz86MHFjaQQTWTrdRRGv8963duFFsd4LHmqBye8dW+0ruVjhUiTTLK+o3t2HTqJUu8pq/MxaPIaQ6EbtuudNeLu4Iu+LUQeUMgyTKh8TxWPLz3cHo4PPzdlRsaG9JtwJoYJtFovK/HESLkZ7J1SijD8Ssz145mnBW0m3rt+EhVnFZAj0Wmf+AmPf745t15PZSC8zKUsfwXJrbWZCqE9BPboVl4+ysXXKvdBYeF4xiJ2mfP6dj93YKZCExC0XaX37pd9mgb35LPE77FDbKHzZoBALTDj/+LnTgTpapi2Bl+IAO6OUVjVsgb5dOPuDk7XRaMiMb3YR2h/Zo7NznYsoyylwrlZKYJXGLndSWTXqCVHOTJXfuW3+BPtoKxkWnVMe4ne7k0gbndmif8Ta1xaNH4QoeRKMYB4UjSAXmf/uPHn/q0M/2nvMgXuvg2gk6Adxloz4zlKUDd42r9LvCc9hEHMILQmamQ37ZzIQ/9k9GFxY+PRyzSIl6MkH4AuLkYBxumAwTZKfTnFoZG66nNtOYPTfVtGriHYC3DD8exI8GRoDjeRCKnvrK2Gpncwk7j/2FXPo9kKhotOALIUANb
\.


--
-- Data for Name: state_parts; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.state_parts (stack, address, version, body) FROM stdin;
/state/hosted	:header	1	sealed:746e6f82:Ah6XsMSTtmJ9tY/yhFPw/4LFOIhf5NgGmUz9QoXvpsolKzqKPfVt92ezfybc0GM6EMqrVSBLDNH9Go01dAHxFVESC+XyQ0v+gL3AVMyZ7BYIHoFI8MQnzPbWf+MmheW0Jdb7x9MQfQz+G/WCuQEfAxzV5xWF+Eh/XXnk/SwPg7mItbMQo+XdWzEV5DDNpFQ=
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
/state/hosted	1	cbf52109-c244-f57b-a22d-a6916f78a00f	2		9
/state/hosted	2	cbf52109-c244-f57b-a22d-a6916f78a00f	3		10
\.


--
-- Data for Name: subgraphs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.subgraphs (stack, name, resources, status, detail, attempted_at, checked_at, failures, took, watched_since) FROM stdin;
prod	restapi_object.port	1	drifted		1798227933211	1798227933211	0	502	1798227930348
prod	restapi_object.size	1	drifted		1798227933211	1798227933211	0	502	1798227930348
prod	restapi_object.tag	1	clean		1798227933211	1798227933211	0	502	1798227930348
\.


--
-- Data for Name: transactions; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.transactions (id, stack, at, actor, kind, subject, detail) FROM stdin;
1	prod	1798227930419	root@vm	snapshot		{"added":{"addresses":["restapi_object.port","restapi_object.size","restapi_object.tag"],"count":3},"changed":{"addresses":[],"count":0},"removed":{"addresses":[],"count":0},"serial":1}
2	prod	1798227931179	root@vm	drift_opened	79c5b4a5a1eb	{"address":"restapi_object.port","changes":[{"code":"deployed","inside":"value","path":"data","real":"by hand","state":"deployed"}],"kind":"out_of_band","severity":"high"}
3	prod	1798227931179	root@vm	drift_opened	e97c3e8a0005	{"address":"restapi_object.size","changes":[{"code":"deployed","inside":"value","path":"data","real":"by hand","state":"deployed"}],"kind":"out_of_band","severity":"medium"}
4	prod	1798227931179	root@vm	drift_opened	45422fc5538c	{"address":"restapi_object.tag","changes":[{"code":"deployed","inside":"value","path":"data","real":"by hand","state":"deployed"}],"kind":"out_of_band","severity":"low"}
5	prod	1798227931474	root@vm	revert_intent	45422fc5538c	{"address":"restapi_object.tag","automatic":true,"changes":[{"code":"deployed","inside":"value","path":"data","real":"by hand","state":"deployed"}],"reason":null}
6	prod	1798227931850	root@vm	revert_outcome	45422fc5538c	{"address":"restapi_object.tag","automatic":true,"reason":null,"status":"reverted"}
7	prod	1798227931851	root@vm	drift_closed	45422fc5538c	{"address":"restapi_object.tag","because":"real is back at the expected value"}
8	prod	1798227932193	root@vm	hold		{"address":"restapi_object.port","reason":"an incident","until":"2125-12-26T13:45:32.189Z"}
9	/state/hosted	1798227932354	root@vm	state_write		{"added":{"addresses":["restapi_object.port","restapi_object.size","restapi_object.tag"],"count":3},"changed":{"addresses":[],"count":0},"operation":"import","removed":{"addresses":[],"count":0},"serial":2,"version":1,"who":""}
10	/state/hosted	1798227932851	root@vm	state_write		{"added":{"addresses":[],"count":0},"changed":{"addresses":["restapi_object.tag"],"count":1},"operation":"import","removed":{"addresses":[],"count":0},"serial":3,"version":2,"who":""}
11	prod	1798227933284	root@vm	snapshot		{"added":{"addresses":[],"count":0},"changed":{"addresses":["restapi_object.port","restapi_object.size","restapi_object.tag"],"count":3},"removed":{"addresses":[],"count":0},"serial":3}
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

\unrestrict RhNojNUDLFrpdhicW3f35jdpZYO5JKcEKiRgDF7nNH5FdRCcUcfxNPY6s6kCRt4

