// The rest of an Azure cloud around Azurite, on loopback: a metadata host, an Entra ID token endpoint, the token
// services of machines and pipelines, Resource Manager, and a proxy
// that leads the storage account's host name to Azurite and nowhere else.
// Creates the container, then prints its own addresses as JSON. Run it beside cert.pem and key.pem.
import { createHash, createHmac } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { text } from "node:stream/consumers";

const LOOPBACK = "127.0.0.1";
const [storagePort, storageHost, accessKey, container, entraSecret] = process.argv.slice(2);
const [account, storageSuffix] = storageHost.split(".blob.");
const tls = { cert: readFileSync("cert.pem"), key: readFileSync("key.pem") };

async function listen(server) {
  await once(server.listen(0, LOOPBACK), "listening");
  return `${LOOPBACK}:${server.address().port}`;
}

function accountToken(permissions) {
  const fields = { sp: permissions, ss: "b", srt: "sco", se: "2999-01-01T00:00:00Z", spr: "https", sv: "2019-12-12" };
  const signed = [account, fields.sp, fields.ss, fields.srt, "", fields.se, "", fields.spr, fields.sv, ""];
  const sig = createHmac("sha256", Buffer.from(accessKey, "base64")).update(signed.join("\n")).digest("base64");
  return new URLSearchParams({ ...fields, sig }).toString();
}

// Azurite checks a token's issuer, audience and times, but not its signature.
// The client "contributor" has no role on the blobs, so its token for them is one that Azurite refuses.
function entraToken(scope, appid) {
  const now = Math.floor(Date.now() / 1000);
  const aud = appid === "contributor" && scope.includes("storage") ? "none" : scope.replace(/\/+.default$/, "");
  const claims = { iss: "https://sts.windows.net/tenant/", aud, appid, iat: now - 60, nbf: now - 60, exp: now + 3600 };
  const parts = [{ alg: "HS256", typ: "JWT" }, claims, "unsigned"];
  return parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
}

// Only the client "contributor" may list keys, and the Azure CLI, whose token is the secret itself.
function resourceManager(request, url) {
  const token = request.headers.authorization?.replace("Bearer ", "") ?? "";
  const claims = JSON.parse(Buffer.from(token.split(".")[1] ?? "e30", "base64url"));
  if (token !== entraSecret && (claims.appid !== "contributor" || claims.aud !== url.origin)) {
    return [403, { error: { code: "AuthorizationFailed" } }];
  }
  const group = url.pathname.split("/")[4];
  const id = `/subscriptions/subscription/resourceGroups/${group}/providers/Microsoft.Storage/storageAccounts/${account}`;
  if (request.method === "POST" && url.pathname === `${id}/listKeys`) {
    if (!("content-length" in request.headers)) return [411, {}];
    return [200, { keys: [{ keyName: "key1", value: accessKey, permissions: "FULL" }] }];
  }
  if (request.method !== "GET" || url.pathname !== id) return [404, { error: { code: "ResourceNotFound" } }];
  const blob = group === "zoned" ? `${url.origin}/zone/` : `https://${storageHost}/`;
  return [200, { id, name: account, kind: "StorageV2", properties: { primaryEndpoints: { blob } } }];
}

// An endpoint that only Resource Manager can tell, whose blobs are free, and encrypted with a customer's key.
function zone({ headers }) {
  const digest = createHash("sha256").update(Buffer.from(headers["x-ms-encryption-key"] ?? "", "base64"));
  if (headers["x-ms-encryption-key-sha256"] !== digest.digest("base64") || headers["x-ms-encryption-algorithm"] !== "AES256") {
    return [409, {}, { "x-ms-error-code": "BlobUsesCustomerSpecifiedEncryption" }];
  }
  return [200, {}, { "x-ms-lease-status": "unlocked" }];
}

async function answer(request) {
  const self = `https://${request.headers.host}`;
  if (request.url.startsWith("/metadata/endpoints")) {
    const authentication = { loginEndpoint: self, audiences: [self], tenant: "common", identityProvider: "AAD" };
    const suffixes = { storage: storageSuffix };
    return [200, { name: "Azurite", resourceManager: self, microsoftGraphResourceId: self, authentication, suffixes }];
  }
  const url = new URL(request.url, self);
  const query = Object.fromEntries(url.searchParams);
  if (url.pathname.startsWith("/subscriptions/")) return resourceManager(request, url);
  if (url.pathname.startsWith("/zone/")) return zone(request);
  if (url.pathname === "/identity" && request.headers.metadata === "true") {
    const token = { access_token: entraToken(`${query.resource}/.default`, query.client_id), token_type: "Bearer" };
    return [200, { ...token, resource: query.resource, expires_on: "32000000000" }];
  }
  if (url.pathname === "/pipeline" && request.headers.authorization === "Bearer job") {
    if (request.method === "GET" && query.audience) return [200, { value: entraSecret }];
    if (request.method === "POST" && query.serviceConnectionId) return [200, { oidcToken: entraSecret }];
  }
  const form = new URLSearchParams(await text(request));
  const proof = form.get("client_secret") ?? form.get("client_assertion");
  if (request.url.endsWith("/oauth2/v2.0/token") && proof === entraSecret) {
    const access_token = entraToken(form.get("scope"), form.get("client_id"));
    return [200, { token_type: "Bearer", expires_in: 3600, access_token }];
  }
  return [401, { error: "invalid_client", error_description: "AADSTS7000215: Invalid secret. Trace ID: 1" }];
}

const cloud = https.createServer(tls, async (request, response) => {
  const [status, body, headers] = await answer(request);
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
});

const proxy = http.createServer((_, response) => response.writeHead(403).end());
proxy.on("connect", (request, client) => {
  client.on("error", () => client.destroy());
  if (request.url !== `${storageHost}:443`) {
    client.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    return;
  }
  const storage = net.connect(Number(storagePort), LOOPBACK, () => {
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    client.pipe(storage).pipe(client);
  });
  storage.on("error", () => client.destroy());
  client.on("close", () => storage.destroy());
});

const path = `/${account}/${container}?restype=container&${accountToken("cw")}`;
const creation = https.request({ method: "PUT", host: LOOPBACK, port: storagePort, path, ca: tls.cert });
const [created] = await once(creation.end(), "response");
if (created.statusCode !== 201) throw new Error(`cannot create the container: ${await text(created)}`);
created.resume();

const addresses = { metadataHost: await listen(cloud), proxy: `http://${await listen(proxy)}` };
console.log(JSON.stringify({ ...addresses, readOnlyToken: accountToken("rl") }));
