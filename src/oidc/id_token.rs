//! Whether an ID token is the provider's word about this very login.

use jsonwebtoken::Algorithm::{self, ES256, ES384, EdDSA, PS256, PS384, PS512, RS256, RS384, RS512};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{DecodingKey, Validation};
use serde_json::Value;

/// None with a shared secret: a published key would then be enough to sign.
const ALGORITHMS: [Algorithm; 9] = [RS256, RS384, RS512, PS256, PS384, PS512, ES256, ES384, EdDSA];
const CLOCK_SKEW_SECONDS: u64 = 60;
/// It may leave the scheme out of `iss`.
const GOOGLE: &str = "https://accounts.google.com";

pub struct Expected<'a> {
    pub issuer: &'a str,
    pub client: &'a str,
    pub nonce: &'a str,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Flaw {
    #[error("it is not a JSON Web Token that is signed with RSA, ECDSA or EdDSA")]
    Form,
    #[error("none of the provider's keys has signed it")]
    Key,
    #[error("it comes from another issuer")]
    Issuer,
    #[error("it is meant for another client")]
    Audience,
    #[error("its nonce is of another login")]
    Nonce,
    #[error("it has expired, or is not valid yet; check the clocks")]
    Time,
    #[error("it has no valid `{0}`")]
    Lacks(String),
}

/// Gives its claims.
pub fn verify(token: &str, keys: &[Jwk], expected: &Expected) -> Result<Value, Flaw> {
    let header = jsonwebtoken::decode_header(token).map_err(|_| Flaw::Form)?;
    if !ALGORITHMS.contains(&header.alg) {
        return Err(Flaw::Form);
    }
    let mut validation = Validation::new(header.alg);
    (validation.leeway, validation.validate_nbf) = (CLOCK_SKEW_SECONDS, true);
    validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
    validation.set_audience(&[expected.client]);
    let may_have_signed = |key: &&Jwk| {
        (header.kid.is_none() || key.common.key_id.is_none() || key.common.key_id == header.kid)
            && key.common.public_key_use != Some(PublicKeyUse::Encryption)
    };
    let keys = keys.iter().filter(may_have_signed).filter_map(|key| DecodingKey::from_jwk(key).ok());
    for key in keys {
        let error = match jsonwebtoken::decode::<Value>(token, &key, &validation) {
            Ok(decoded) => return check(&decoded.claims, expected).map(|()| decoded.claims),
            Err(error) => error,
        };
        return Err(match error.kind() {
            ErrorKind::ExpiredSignature | ErrorKind::ImmatureSignature => Flaw::Time,
            ErrorKind::InvalidAudience => Flaw::Audience,
            ErrorKind::MissingRequiredClaim(name) | ErrorKind::InvalidClaimFormat(name) => {
                Flaw::Lacks(name.clone())
            }
            _ => continue,
        });
    }
    Err(Flaw::Key)
}

/// What is left once the signature, the times and `aud` are right.
fn check(claims: &Value, expected: &Expected) -> Result<(), Flaw> {
    let is_google = expected.issuer == GOOGLE && claims["iss"].as_str() == GOOGLE.strip_prefix("https://");
    if claims["iss"] != expected.issuer && !is_google {
        return Err(Flaw::Issuer);
    }
    let is_shared = claims["aud"].as_array().is_some_and(|audiences| audiences.len() > 1);
    if (is_shared || !claims["azp"].is_null()) && claims["azp"] != expected.client {
        return Err(Flaw::Audience);
    }
    if claims["nonce"] != expected.nonce {
        return Err(Flaw::Nonce);
    }
    if claims["sub"] == "" { Err(Flaw::Lacks("sub".into())) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
    use base64::Engine;
    use base64::engine::general_purpose::URL_SAFE_NO_PAD;
    use jsonwebtoken::{EncodingKey, Header, encode, get_current_timestamp};
    use serde_json::json;

    use super::*;

    const EXPECTED: Expected = Expected { issuer: GOOGLE, client: "driftd", nonce: "n" };

    fn key() -> (EncodingKey, Jwk) {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        let private = EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref());
        let public = Jwk::from_encoding_key(&private, ES256).unwrap();
        (private, public)
    }

    fn claims() -> Value {
        json!({ "iss": GOOGLE, "aud": "driftd", "sub": "1", "nonce": "n", "exp": get_current_timestamp() + 600 })
    }

    #[test]
    fn every_claim_must_be_of_this_login() {
        let ((private, public), now) = (key(), get_current_timestamp());
        let lacks = |name: &str| Some(Flaw::Lacks(name.into()));
        for (changes, flaw) in [
            (json!({}), None),
            (json!({ "iss": "accounts.google.com", "aud": ["driftd"], "nbf": now + 30 }), None),
            (json!({ "aud": ["driftd", "project"], "azp": "driftd" }), None),
            (json!({ "iss": format!("{GOOGLE}/") }), Some(Flaw::Issuer)),
            (json!({ "iss": [GOOGLE] }), Some(Flaw::Issuer)),
            (json!({ "aud": "other", "azp": "driftd" }), Some(Flaw::Audience)),
            (json!({ "aud": [] }), Some(Flaw::Audience)),
            (json!({ "aud": ["driftd", "other"] }), Some(Flaw::Audience)),
            (json!({ "azp": "other" }), Some(Flaw::Audience)),
            (json!({ "nonce": "other" }), Some(Flaw::Nonce)),
            (json!({ "nonce": null }), Some(Flaw::Nonce)),
            (json!({ "exp": now - 600 }), Some(Flaw::Time)),
            (json!({ "nbf": now + 600 }), Some(Flaw::Time)),
            (json!({ "exp": null }), lacks("exp")),
            (json!({ "aud": null }), lacks("aud")),
            (json!({ "sub": null }), lacks("sub")),
            (json!({ "sub": "" }), lacks("sub")),
        ] {
            let mut claims = claims();
            claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
            let token = encode(&Header::new(ES256), &claims, &private).unwrap();
            assert_eq!(verify(&token, &[key().1, public.clone()], &EXPECTED).err(), flaw, "{changes}");
        }
    }

    #[test]
    fn only_a_published_signing_key_and_a_listed_algorithm_count() {
        let (private, mut public) = key();
        let flaw = |token: &str, key: &Jwk| verify(token, std::slice::from_ref(key), &EXPECTED).err();
        let header = Header { kid: Some("a".into()), jwk: Some(public.clone()), ..Header::new(ES256) };
        let token = encode(&header, &claims(), &private).unwrap();
        assert_eq!(flaw(&token, &key().1), Some(Flaw::Key));
        for (id, purpose, expected) in [
            ("a", PublicKeyUse::Signature, None),
            ("b", PublicKeyUse::Signature, Some(Flaw::Key)),
            ("a", PublicKeyUse::Encryption, Some(Flaw::Key)),
        ] {
            (public.common.key_id, public.common.public_key_use) = (Some(id.into()), Some(purpose));
            assert_eq!(flaw(&token, &public), expected);
        }

        let secret = [7; 32];
        let shared =
            serde_json::from_value(json!({ "kty": "oct", "k": URL_SAFE_NO_PAD.encode(secret) })).unwrap();
        let by_secret = encode(&Header::default(), &claims(), &EncodingKey::from_secret(&secret).unwrap());
        let unsigned =
            [json!({ "alg": "none" }), claims()].map(|part| URL_SAFE_NO_PAD.encode(part.to_string()) + ".");
        for token in [by_secret.unwrap(), unsigned.concat(), String::new()] {
            assert_eq!(flaw(&token, &shared), Some(Flaw::Form));
        }
    }
}
