//! Mends the line ends of a shell script.

use crate::cli::read::text_file::lines;

/// The script with LF at the end of each line of code.
///
/// Quotes and here-documents may hold a CR on purpose. So there only the ends change that the
/// editor wrote, which is judged by how most lines of code end.
pub fn to_unix(script: &[u8]) -> Vec<u8> {
    if !script.contains(&b'\r') {
        return script.into();
    }
    let contents: Vec<_> = lines(script).map(|(content, _)| content).collect();
    let mut is_data = vec![false; contents.len()];
    for numbers in curfew_policy::shell::quoted_line_ends(&contents.join(&b'\n')) {
        let flags = is_data.iter_mut().take(numbers.end as usize - 1);
        flags
            .skip(numbers.start as usize - 1)
            .for_each(|flag| *flag = true);
    }
    let in_code = |is_kind: fn(&[u8]) -> bool| {
        let ends = lines(script).map(|(_, end)| end).zip(&is_data);
        ends.filter(|&(end, &is_data)| !is_data && is_kind(end))
            .count()
    };
    let lf_count = in_code(|end| end == b"\n").max(1);
    let editor_wrote_crlf = in_code(|end| end.ends_with(b"\r\n")) >= lf_count;
    let editor_wrote_cr = in_code(|end| end == b"\r") >= lf_count;

    let mut mended = Vec::with_capacity(script.len());
    for ((content, end), &is_data) in lines(script).zip(&is_data) {
        let is_kept = match end {
            b"" => true,
            b"\r" => is_data && !editor_wrote_cr,
            _ => is_data && !editor_wrote_crlf,
        };
        mended.extend(content);
        mended.extend(if is_kept { end } else { b"\n" });
    }
    mended
}
