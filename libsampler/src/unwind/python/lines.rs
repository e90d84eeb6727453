//! Decodes the three formats of a code object's table of lines.

/// The line of an instruction, or `None` where it has none.
pub fn line_at(minor: u8, table: &[u8], first_line: u32, instruction: u32) -> Option<u32> {
    let (first_line, instruction) = (i64::from(first_line), u64::from(instruction));
    let line = match minor {
        9 => Some(from_starts(table, first_line, 2 * instruction)),
        10 => from_ranges(table, first_line, 2 * instruction),
        _ => from_locations(table, first_line, instruction),
    };
    line?.try_into().ok()
}

/// Each pair says how many bytes later the line changes, and by how much.
fn from_starts(table: &[u8], mut line: i64, offset: u64) -> i64 {
    let mut start = 0;
    for &[bytes, change] in table.as_chunks().0 {
        start += u64::from(bytes);
        if start > offset {
            break;
        }
        line += i64::from(change as i8);
    }
    line
}

/// Each pair has the length of a range, and the change that gives its line.
fn from_ranges(table: &[u8], mut line: i64, offset: u64) -> Option<i64> {
    let mut end = 0;
    for &[bytes, change] in table.as_chunks().0 {
        let change = Some(change as i8).filter(|&change| change != i8::MIN);
        (end, line) = (end + u64::from(bytes), line + i64::from(change.unwrap_or(0)));
        if end > offset {
            return change.map(|_| line);
        }
    }
    None
}

/// Each entry starts with the only byte whose top bit is set, which holds its form and its length.
fn from_locations(table: &[u8], mut line: i64, instruction: u64) -> Option<i64> {
    const NO_LOCATION: u8 = 15;
    let mut end = 0;
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let (head, rest) = entry.split_first()?;
        let form = head >> 3 & 15;
        line += match form {
            10..=12 => i64::from(form - 10),
            13 | 14 => signed_number(rest),
            _ => 0,
        };
        end += u64::from(head & 7) + 1;
        if end > instruction {
            return (form != NO_LOCATION).then_some(line);
        }
    }
    None
}

/// Six bits to a byte, lowest first, and the lowest of all is the sign.
fn signed_number(bytes: &[u8]) -> i64 {
    let len = bytes.iter().take(5).take_while(|&byte| byte & 0x40 != 0).count() + 1;
    let number = bytes.iter().take(len).rfold(0, |high, byte| high << 6 | i64::from(byte & 0x3f));
    if number & 1 == 0 { number >> 1 } else { -(number >> 1) }
}
