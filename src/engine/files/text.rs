//! Text files as people save them: a PowerShell redirect writes UTF-16, and Notepad adds a byte-order mark.

/// No variant quotes the file, which may hold secrets.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TextError {
    #[error("line {line} is not valid UTF-8; save the file as UTF-8")]
    InvalidUtf8 { line: usize },
    #[error("the file looks like UTF-16 but is damaged or cut off; save it again as UTF-8")]
    InvalidUtf16,
    #[error("the file is not UTF-8 or UTF-16 text; check that it is the right file, and save it as UTF-8")]
    NotText,
}

/// Reads UTF-8, or UTF-16 in either byte order. A byte-order mark is optional, and is dropped.
pub fn decode(mut bytes: Vec<u8>) -> Result<String, TextError> {
    let text = match bytes.as_slice() {
        [0xFF, 0xFE, rest @ ..] => decode_utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => decode_utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, ..] => {
            bytes.drain(..3);
            decode_utf8(bytes)
        }
        _ if !bytes.contains(&0) => return decode_utf8(bytes),
        // The files read here are mostly ASCII, which UTF-16 pads with a zero byte on one side.
        _ if is_padded(&bytes, 1) => decode_utf16(&bytes, u16::from_le_bytes),
        _ if is_padded(&bytes, 0) => decode_utf16(&bytes, u16::from_be_bytes),
        _ => Err(TextError::NotText),
    }?;
    if text.contains('\0') { Err(TextError::NotText) } else { Ok(text) }
}

/// Whether at least a quarter of the byte pairs are zero on `side` alone, and fewer on the other.
fn is_padded(bytes: &[u8], side: usize) -> bool {
    let (pairs, _) = bytes.as_chunks::<2>();
    let padded = |side: usize| pairs.iter().filter(|pair| pair[side] == 0 && pair[1 - side] != 0).count();
    padded(side) * 4 >= pairs.len() && padded(side) > padded(1 - side)
}

fn decode_utf8(bytes: Vec<u8>) -> Result<String, TextError> {
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        TextError::InvalidUtf8 { line: 1 + valid.iter().filter(|&&byte| byte == b'\n').count() }
    })
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, TextError> {
    let (pairs, []) = bytes.as_chunks::<2>() else { return Err(TextError::InvalidUtf16) };
    let characters = char::decode_utf16(pairs.iter().copied().map(unit));
    characters.collect::<Result<_, _>>().map_err(|_| TextError::InvalidUtf16)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "{\"owner\": \"Zoë 一 🚀\"}\r\n";

    #[test]
    fn every_encoding_reads_the_same_with_and_without_a_mark() {
        for text in [TEXT.to_owned(), format!("\u{feff}{TEXT}")] {
            let little = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [text.into_bytes(), little, big] {
                assert_eq!(decode(bytes).unwrap(), TEXT);
            }
        }
        assert_eq!(decode(Vec::new()).unwrap(), "");
    }

    #[test]
    fn other_bytes_are_refused_with_the_reason() {
        assert_eq!(decode(b"a\nZo\xEB".to_vec()), Err(TextError::InvalidUtf8 { line: 2 }));
        assert_eq!(decode(b"\xFF\xFEa\0b".to_vec()), Err(TextError::InvalidUtf16));
        assert_eq!(decode(b"\xFF\xFEa\0\x00\xD8".to_vec()), Err(TextError::InvalidUtf16));
        assert_eq!(decode(b"\xFF\xFE\0\0a\0\0\0".to_vec()), Err(TextError::NotText));
        assert_eq!(decode(b"PK\x03\x04\x14\0\0\0\x08\x08\x21\x43".to_vec()), Err(TextError::NotText));
    }
}
