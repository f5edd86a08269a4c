//! The one place where the bytes of a user's file become text.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// UTF-8 without a byte order mark, also from the UTF-16 that Windows writes. Invalid UTF-8 passes as it is.
pub fn decode(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}
