//! The markup around the front end and its data.

use super::Page;
use anyhow::Result;
use base64::{engine::general_purpose::STANDARD, write::EncoderWriter};
use flate2::{Compression, write::GzEncoder};
use serde::Serialize;
use std::io::{BufWriter, Write};

const SCRIPT: &str = include_str!("../../viewer/dist/viewer.js");
const STYLE: &str = include_str!("../../viewer/dist/viewer.css");
/// The browser itself then refuses any request.
const POLICY: &str =
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";
/// Higher levels take several times as long for a few percent.
const COMPRESSION: Compression = Compression::new(3);

pub struct Document<'a>(&'a mut dyn Write);

impl<'a> Document<'a> {
    /// The script follows the page's own data at once, so the first screen waits for no other part.
    pub fn start(out: &'a mut dyn Write, page: &Page) -> Result<Self> {
        write!(
            out,
            r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<title>hpcprof-rs</title>
<link rel="icon" href="data:,">
<style>{STYLE}</style>
<div id="app" aria-busy="true"><span>If this text stays, JavaScript is off or the file was cut short.</span></div>
"#
        )?;
        // Unpacking would have to take turns with the browser's reading of the rest of the file.
        let json = serde_json::to_string(page)?.replace('<', r"\u003c");
        writeln!(out, r#"<script type="application/json" id="page">{json}</script>"#)?;
        writeln!(out, "<script>{SCRIPT}</script>")?;
        Ok(Self(out))
    }

    /// Adds data as gzipped JSON in base64, in which no text of a profile can be taken for markup.
    pub fn part(&mut self, name: &str, data: &impl Serialize) -> Result<()> {
        write!(self.0, r#"<script type="application/gzip" id="part-{name}">"#)?;
        let text = EncoderWriter::new(&mut *self.0, &STANDARD);
        let mut json = BufWriter::new(GzEncoder::new(text, COMPRESSION));
        serde_json::to_writer(&mut json, data)?;
        json.into_inner().map_err(|error| error.into_error())?.finish()?.finish()?;
        Ok(writeln!(self.0, "</script>")?)
    }

    pub fn finish(self) -> Result<()> {
        Ok(writeln!(self.0, "<template id=\"end\"></template>\n</html>")?)
    }
}
