//! AWS's binary event stream: two lengths and their checksum, headers, a payload, and a checksum of it all.

use bytes::{Buf, Bytes, BytesMut};

const PRELUDE_BYTES: usize = 12;
const CHECKSUM_BYTES: usize = 4;
const MAX_FRAME_BYTES: usize = 16 << 20;
const STRING: u8 = 7;

pub(super) struct Frame {
    headers: Vec<(Bytes, Bytes)>,
    pub payload: Bytes,
}

impl Frame {
    /// Takes a frame off the start of `buffer`, if a whole one has arrived.
    pub fn take(buffer: &mut BytesMut) -> Result<Option<Self>, &'static str> {
        let Some(mut prelude) = buffer.get(..PRELUDE_BYTES) else { return Ok(None) };
        check(prelude)?;
        let (length, header_bytes) = (prelude.get_u32() as usize, prelude.get_u32() as usize);
        if length > MAX_FRAME_BYTES {
            return Err("a frame is over 16 MiB");
        }
        let payload_bytes = length.checked_sub(header_bytes.saturating_add(PRELUDE_BYTES + CHECKSUM_BYTES));
        let payload_bytes = payload_bytes.ok_or("a frame is shorter than its headers")?;
        if buffer.len() < length {
            return Ok(None);
        }
        let mut frame = buffer.split_to(length).freeze();
        check(&frame)?;
        frame.advance(PRELUDE_BYTES);
        let headers = headers(frame.split_to(header_bytes)).ok_or("a frame's headers are unreadable")?;
        Ok(Some(Self { headers, payload: frame.split_to(payload_bytes) }))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(&self.headers.iter().find(|(key, _)| key == name)?.1).ok()
    }
}

fn check(bytes: &[u8]) -> Result<(), &'static str> {
    match bytes.split_last_chunk() {
        Some((data, sum)) if crc32fast::hash(data) == u32::from_be_bytes(*sum) => Ok(()),
        _ => Err("a frame's checksum is wrong"),
    }
}

/// Those whose value is a string.
fn headers(mut bytes: Bytes) -> Option<Vec<(Bytes, Bytes)>> {
    let cut = |bytes: &mut Bytes, length: usize| (length <= bytes.len()).then(|| bytes.split_to(length));
    let mut headers = Vec::new();
    while let Ok(length) = bytes.try_get_u8() {
        let name = cut(&mut bytes, length.into())?;
        let kind = bytes.try_get_u8().ok()?;
        let length = match kind {
            0 | 1 => 0,
            2 => 1,
            3 => 2,
            4 => 4,
            5 | 8 => 8,
            6 | STRING => bytes.try_get_u16().ok()?,
            9 => 16,
            _ => return None,
        };
        let value = cut(&mut bytes, length.into())?;
        headers.extend((kind == STRING).then_some((name, value)));
    }
    Some(headers)
}
