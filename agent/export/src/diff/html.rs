//! The comparison as a page that needs no script, and no other file.

use super::{Layout, Table};
use html_escape::encode_text;
use store::diff::Diff;

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>What changed · GC Observatory</title>
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
dl { display: grid; grid-template-columns: max-content auto; gap: 0 1rem }
dt { font-weight: 600 } dd { margin: 0 }
table { border-collapse: collapse; width: 100%; margin: 2rem 0 }
th, td { padding: .3rem .6rem; border-bottom: 1px solid #8884; text-align: left; overflow-wrap: anywhere }
th { font-size: .75rem; letter-spacing: .04em; opacity: .7 }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.rose { background: #e5484d26 } .fell { background: #0090ff26 }
.rose td:last-child, .fell td:last-child { font-weight: 600 }
</style>
<h1>What changed</h1>
"#;

pub fn html(diff: &Diff) -> String {
    let Layout { sides, verdict, tables, notes } = Layout::of(diff);
    let [before, after] = sides.each_ref().map(encode_text);
    let tables = String::from_iter(tables.iter().map(table));
    let notes = String::from_iter(notes.iter().map(|it| format!("<p>{}</p>\n", encode_text(it))));
    format!(
        "{HEAD}<dl><dt>Before<dd>{before}<dt>After<dd>{after}</dl>\n<p>{verdict}</p>\n{tables}{notes}</html>\n"
    )
}

fn table(Table { header, text_columns, rows }: &Table) -> String {
    let cell = |tag, column: usize, text: &str| {
        let class = if column < *text_columns { "" } else { r#" class="number""# };
        format!("<{tag}{class}>{}</{tag}>", encode_text(text))
    };
    let header = String::from_iter(header.iter().enumerate().map(|(at, it)| cell("th", at, it)));
    let rows = String::from_iter(rows.iter().map(|(cells, rose)| {
        let class = rose.map_or("", |it| if it { r#" class="rose""# } else { r#" class="fell""# });
        let cells = cells.iter().enumerate().map(|(at, it)| cell("td", at, it));
        format!("<tr{class}>{}</tr>\n", String::from_iter(cells))
    }));
    format!("<table>\n<tr>{header}</tr>\n{rows}</table>\n")
}
