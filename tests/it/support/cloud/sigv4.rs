//! Signature Version 4 from AWS's specification, so that the fake does not check a library against itself.

use std::collections::BTreeMap;

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

pub struct Signed<'a> {
    pub path: &'a str,
    pub query: BTreeMap<String, String>,
    /// In the order of their names.
    pub headers: Vec<(&'a str, &'a str)>,
    pub body: &'a [u8],
    pub time: &'a str,
    /// `DATE/REGION/SERVICE/aws4_request`.
    pub scope: &'a str,
}

impl Signed<'_> {
    pub fn signature(&self, secret: &str) -> String {
        let path: Vec<_> = self.path.split('/').map(encode).collect();
        let query: Vec<_> =
            self.query.iter().map(|(key, value)| format!("{}={}", encode(key), encode(value))).collect();
        let line = |(name, value): &(&str, &str)| {
            format!("{name}:{}\n", Vec::from_iter(value.split_whitespace()).join(" "))
        };
        let names: Vec<_> = self.headers.iter().map(|(name, _)| *name).collect();
        let canonical = [
            "POST".to_owned(),
            path.join("/"),
            query.join("&"),
            self.headers.iter().map(line).collect(),
            names.join(";"),
            hex::encode(Sha256::digest(self.body)),
        ];
        let hash = hex::encode(Sha256::digest(canonical.join("\n")));
        let text = format!("AWS4-HMAC-SHA256\n{}\n{}\n{hash}", self.time, self.scope);
        let key =
            self.scope.split('/').fold(format!("AWS4{secret}").into_bytes(), |key, part| hmac(&key, part));
        hex::encode(hmac(&key, &text))
    }
}

fn hmac(key: &[u8], text: &str) -> Vec<u8> {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).unwrap();
    mac.update(text.as_bytes());
    mac.finalize().into_bytes().to_vec()
}

fn encode(text: &str) -> String {
    let encode_byte = |byte: u8| match byte {
        b'A'..=b'Z' | b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'.' | b'~' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(encode_byte).collect()
}
