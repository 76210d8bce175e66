//! Tells a line that is redrawn after each carriage return from rows that end in one.

/// What the carriage returns in a line stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returns {
    /// Or there is none inside the line.
    Redraws,
    Rows,
    /// As in `1\r2\r3`, which may be a counter or a column of numbers.
    Unclear,
}

impl Returns {
    pub fn of(line: &[u8]) -> Self {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        // Only a program that draws returns first, or moves the cursor.
        if !line.contains(&b'\r')
            || line[0] == b'\r'
            || line.contains(&0x1b)
            || line.contains(&0x08)
        {
            return Self::Redraws;
        }
        let mut parts = line
            .split(|&byte| byte == b'\r')
            .filter(|part| !part.is_empty());
        let (Some(first), Some(second)) = (parts.next(), parts.next()) else {
            return Self::Redraws;
        };
        let is_erased = second.iter().all(|&byte| byte == b' ');
        if has_fields(first) && has_fields(second) && !has_percentage(first) {
            Self::Rows
        } else if is_erased || has_percentage(first) || has_percentage(second) {
            Self::Redraws
        } else {
            // A title may come before the frames, and frames differ in little but their numbers.
            match parts.next() {
                Some(third) if !is_alike(first, second) && !is_alike(second, third) => Self::Rows,
                _ => Self::Unclear,
            }
        }
    }
}

/// Whether it has a tab, or a comma or semicolon that is no punctuation.
fn has_fields(row: &[u8]) -> bool {
    let separates = |pair: &[u8]| matches!(pair[0], b',' | b';') && pair[1] != b' ';
    row.contains(&b'\t') || row.windows(2).any(separates)
}

fn has_percentage(text: &[u8]) -> bool {
    text.windows(2)
        .any(|pair| pair[1] == b'%' && (pair[0].is_ascii_digit() || pair[0] == b' '))
}

fn is_alike(one: &[u8], other: &[u8]) -> bool {
    let is_letter = |byte: &&u8| byte.is_ascii_alphabetic();
    one.iter()
        .filter(is_letter)
        .eq(other.iter().filter(is_letter))
}
