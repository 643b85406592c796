// A certified OpenID Connect provider for the tests: node provider.mjs ISSUER REDIRECT_URI ACCOUNTS_FILE
// The file maps each subject to its claims, and is read at each sign-in. The login form asks only for the subject.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import Provider from 'oidc-provider';

const [issuer, redirect, accountsFile] = process.argv.slice(2);

const provider = new Provider(issuer, {
  clients: [
    { client_id: 'orch', client_secret: 'the secret of orch', redirect_uris: [redirect] },
    { client_id: 'public', token_endpoint_auth_method: 'none', redirect_uris: [redirect] },
  ],
  claims: { email: ['email', 'email_verified'], profile: ['name', 'preferred_username'], groups: ['groups'] },
  conformIdTokenClaims: false,
  cookies: { keys: [randomUUID()] },
  features: { devInteractions: { enabled: false } },
  jwks: { keys: [generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' })] },
  pkce: { required: () => true },
  renderError: (ctx, fault) => { ctx.body = fault; },
  findAccount(_, sub) {
    const { userinfo_only, ...claims } = JSON.parse(readFileSync(accountsFile, 'utf8'))[sub];
    return { accountId: sub, claims: use => (userinfo_only && use === 'id_token' ? { sub } : { sub, ...claims }) };
  },
});

async function interact(request, response, accountId) {
  const { params } = await provider.interactionDetails(request, response);
  if (accountId === null) {
    response.setHeader('Content-Type', 'text/html');
    response.end('<!doctype html><title>Provider</title><form><input name="account"><button>Go on</button></form>');
  } else if (accountId === '') {
    await provider.interactionFinished(request, response, { error: 'access_denied', error_description: '<b>cancelled</b>' });
  } else {
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
  }
}

const protocol = provider.callback();
const { hostname, port } = new URL(issuer);
createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url, issuer);
  if (!pathname.startsWith('/interaction/')) return protocol(request, response);
  return interact(request, response, searchParams.get('account')).catch(fault => response.writeHead(400).end(String(fault)));
}).listen(port, hostname, () => console.log('listening'));
