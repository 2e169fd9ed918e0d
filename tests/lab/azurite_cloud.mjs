// The rest of an Azure cloud around Azurite, on loopback: a metadata host, an Entra ID token endpoint,
// and a proxy that leads the storage account's host name to Azurite and nowhere else.
// Creates the container, then prints its own addresses as JSON. Run it beside cert.pem and key.pem.
import { createHmac } from "node:crypto";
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
function entraToken(scope) {
  const now = Math.floor(Date.now() / 1000);
  const aud = scope.replace("/.default", "");
  const claims = { iss: "https://sts.windows.net/tenant/", aud, iat: now - 60, nbf: now - 60, exp: now + 3600 };
  const parts = [{ alg: "HS256", typ: "JWT" }, claims, "unsigned"];
  return parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
}

async function answer(request) {
  const self = `https://${request.headers.host}`;
  if (request.url.startsWith("/metadata/endpoints")) {
    const authentication = { loginEndpoint: self, audiences: [self], tenant: "common", identityProvider: "AAD" };
    const suffixes = { storage: storageSuffix };
    return [200, { name: "Azurite", resourceManager: self, microsoftGraphResourceId: self, authentication, suffixes }];
  }
  const form = new URLSearchParams(await text(request));
  const proof = form.get("client_secret") ?? form.get("client_assertion");
  if (request.url.endsWith("/oauth2/v2.0/token") && proof === entraSecret) {
    return [200, { token_type: "Bearer", expires_in: 3600, access_token: entraToken(form.get("scope")) }];
  }
  return [401, { error: "invalid_client" }];
}

const cloud = https.createServer(tls, async (request, response) => {
  const [status, body] = await answer(request);
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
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
