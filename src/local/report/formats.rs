//! The report's four forms. Names come from users' files, and stay text in each.

use serde_json::{Map, Value, json};

use super::{COLUMNS, LABELS, Numbers, Row};

pub fn table(rows: &[Row]) -> String {
    let cells = |row: &Row| {
        let number = |(column, now): (usize, &u32)| match row.baseline.map(|before| before[column]) {
            Some(before) if before != *now => format!("{before} -> {now}"),
            _ => now.to_string(),
        };
        let printable = |label: &String| label.replace(char::is_control, "\u{fffd}");
        row.labels.iter().map(printable).chain(row.numbers.iter().enumerate().map(number)).collect()
    };
    let header: Vec<String> = LABELS.into_iter().chain(COLUMNS).map(str::to_owned).collect();
    let lines: Vec<Vec<String>> = std::iter::once(header).chain(rows.iter().map(cells)).collect();
    let widest =
        |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0).min(u16::MAX.into());
    let widths: Vec<_> = (0..lines[0].len()).map(widest).collect();
    let padded = |(column, cell): (usize, &String)| match widths[column] {
        width if column < LABELS.len() => format!("{cell:width$}"),
        width => format!("{cell:>width$}"),
    };
    lines.iter().map(|line| line.iter().enumerate().map(padded).collect::<Vec<_>>().join("  ") + "\n").collect()
}

pub fn json(rows: &[Row]) -> Value {
    let named = |numbers: Numbers| {
        COLUMNS.into_iter().zip(numbers).map(|(name, number)| (name.to_owned(), json!(number))).collect()
    };
    let entry = |row: &Row| {
        let mut entry: Map<_, _> = named(row.numbers);
        entry.extend(LABELS.into_iter().zip(&row.labels).map(|(name, label)| (name.to_owned(), json!(label))));
        entry.extend(row.baseline.map(|before| ("baseline".to_owned(), Value::Object(named(before)))));
        entry
    };
    json!({"functions": rows.iter().map(entry).collect::<Vec<_>>()})
}

pub fn csv(rows: &[Row], has_baseline: bool) -> String {
    // A spreadsheet takes a cell that starts with one of these for a formula.
    let quoted = |label: &String| {
        let guard = if label.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
        format!("\"{guard}{}\"", label.replace('"', "\"\""))
    };
    let earlier = COLUMNS.into_iter().filter(|_| has_baseline).map(|name| format!("baseline_{name}"));
    let header: Vec<_> = LABELS.into_iter().chain(COLUMNS).map(str::to_owned).chain(earlier).collect();
    let cells = |row: &Row| {
        let numbers = row.numbers.iter().chain(row.baseline.iter().flatten());
        row.labels.iter().map(quoted).chain(numbers.map(u32::to_string)).collect()
    };
    std::iter::once(header).chain(rows.iter().map(cells)).map(|line| line.join(",") + "\r\n").collect()
}

pub fn html(rows: &[Row], has_baseline: bool) -> String {
    let mut data = json(rows);
    data["has_baseline"] = has_baseline.into();
    // Without a `<`, no name can end the script element.
    include_str!("page.html").replacen("\"DATA\"", &data.to_string().replace('<', "\\u003c"), 1)
}
