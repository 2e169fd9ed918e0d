//! Text files as people save them: a PowerShell redirect writes UTF-16, and Notepad adds a byte-order mark.

/// No variant quotes the file, which may hold secrets.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TextError {
    #[error("line {line} is not valid {encoding}; save the file as UTF-8")]
    Malformed { line: usize, encoding: &'static str },
    #[error(
        "the file has NUL characters, so it is either UTF-16 without a byte-order mark or not text; save it as UTF-8"
    )]
    Nul,
}

/// Reads UTF-8, unless a byte-order mark says UTF-16. The mark is dropped.
pub fn decode(bytes: impl Into<Vec<u8>>) -> Result<String, TextError> {
    let bytes = bytes.into();
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\0') {
        return Err(TextError::Nul);
    }
    if is_malformed {
        let valid = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        return Err(TextError::Malformed {
            line: 1 + valid.matches('\n').count(),
            encoding: encoding.name(),
        });
    }
    if text.as_bytes() != bytes {
        return Ok(text.into_owned());
    }
    // A state can be hundreds of megabytes, so what decoding left as it was is not copied.
    String::from_utf8(bytes).map_err(|_| TextError::Malformed { line: 1, encoding: encoding.name() })
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "{\"owner\": \"Zoë 一 🚀\"}\r\n";

    fn in_utf16(text: &str) -> [Vec<u8>; 2] {
        [u16::to_le_bytes, u16::to_be_bytes].map(|bytes| text.encode_utf16().flat_map(bytes).collect())
    }

    #[test]
    fn a_mark_names_the_encoding_and_utf8_needs_none() {
        let marked = format!("\u{feff}{TEXT}");
        let [little, big] = in_utf16(&marked);
        for bytes in [TEXT.as_bytes(), marked.as_bytes(), &little, &big] {
            assert_eq!(decode(bytes).unwrap(), TEXT);
        }
        assert_eq!(decode(b"").unwrap(), "");
    }

    #[test]
    fn utf16_without_a_mark_is_refused_by_name() {
        for bytes in in_utf16(TEXT) {
            assert!(decode(bytes).unwrap_err().to_string().contains("UTF-16 without a byte-order mark"));
        }
    }

    #[test]
    fn other_bytes_are_refused_with_the_reason() {
        let malformed = |line, encoding| Err(TextError::Malformed { line, encoding });
        assert_eq!(decode(b"a\nZo\xEB"), malformed(2, "UTF-8"));
        assert_eq!(decode(b"\xFF\xFEa\0b"), malformed(1, "UTF-16LE"));
        assert_eq!(decode(b"\xFF\xFEa\0\x00\xD8"), malformed(1, "UTF-16LE"));
        assert_eq!(decode(b"\xFF\xFE\0\0a\0\0\0"), Err(TextError::Nul));
        assert_eq!(decode(b"PK\x03\x04\x14\0\0\0\x08\x08\x21\x43"), Err(TextError::Nul));
    }
}
