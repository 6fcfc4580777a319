//! Pages that need no other file: a style sheet and a script that builds the page from data.

use serde::Serialize;

/// The data is the only part that holds a user's text, and the scripts put it in the page as text alone.
pub fn page(style: &str, script: &str, data: &impl Serialize) -> String {
    let data = serde_json::to_string(data).expect("a page's data is JSON").replace('<', "\\u003c");
    let shared_style = include_str!("shared.css");
    let shared_script = include_str!("shared.js");
    format!(
        r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>wavefold</title>
<style>
{shared_style}{style}</style>
</head>
<body>
<noscript>This page needs JavaScript.</noscript>
<script id="data" type="application/json">{data}</script>
<script>
{shared_script}{script}</script>
</body>
</html>
"#
    )
}
