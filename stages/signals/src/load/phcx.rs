//! Pulsar candidates in the XML format of the HTRU survey.

use super::{Load, collect::Collector};
use crate::{
    candidate::{Plot, SIDE, resize},
    input::text,
};
use anyhow::{Context, Result, ensure};
use std::{io::Read, path::Path};

/// A survey's are under 1 MiB.
const MAX_BYTES: u64 = 64 << 20;
const MAX_NODES: u32 = 1 << 20;

pub fn read(path: &Path, load: &Load, collector: &mut Collector) -> Result<()> {
    let mut xml = Vec::new();
    text::bytes(path)?
        .take(MAX_BYTES + 1)
        .read_to_end(&mut xml)
        .context("it is cut short or damaged")?;
    ensure!(xml.len() as u64 <= MAX_BYTES, "it is larger than {} MiB", MAX_BYTES >> 20);
    let (values, bins) = decode(&String::from_utf8_lossy(&xml), load.plot)?;
    let image: Vec<f32> =
        resize(&values, bins, SIDE).into_iter().map(|value| value as f32).collect();
    for row in collector.offer(1, &[SIDE, SIDE], None)? {
        collector.add(row, &image, || "its plot".into())?;
    }
    Ok(())
}

/// The plot of the optimised fold, row after row, and the phase bins in a row.
fn decode(xml: &str, plot: Plot) -> Result<(Vec<f64>, usize)> {
    let options = roxmltree::ParsingOptions { nodes_limit: MAX_NODES, ..Default::default() };
    let document =
        roxmltree::Document::parse_with_options(xml, options).context("its XML is damaged")?;
    let is_pdmp = |name: &str| name.to_lowercase().contains("pdmp");
    let mut sections = document.descendants().filter(|it| it.has_tag_name("Section"));
    let section = sections.find(|it| it.attribute("name").is_some_and(is_pdmp));
    let section = section.context("it has no section with `pdmp` in its name")?;
    let tag = if plot == Plot::SubBands { "SubBands" } else { "SubIntegrations" };
    let block = section.children().find(|it| it.has_tag_name(tag));
    let block = block.with_context(|| format!("its `pdmp` section has no <{tag}>"))?;

    let number = |name: &str| {
        let value = block.attribute(name).and_then(|it| it.trim().parse::<f64>().ok());
        value.filter(|it| it.is_finite()).with_context(|| format!("<{tag}> has no number `{name}`"))
    };
    let (rows, bins, least, most) =
        (number("nSub")?, number("nBins")?, number("min")?, number("max")?);
    let format = block.attribute("format").unwrap_or("02X");
    ensure!(format.eq_ignore_ascii_case("02X"), "<{tag}> has the format `{format}`, not `02X`");
    ensure!(least <= most, "<{tag}> has a `min` above its `max`");
    let digits: String = block.text().unwrap_or("").split_whitespace().collect();
    let bytes = hex::decode(digits).with_context(|| format!("<{tag}> is not hexadecimal"))?;
    ensure!(
        rows >= 1.0
            && bins >= 1.0
            && rows.fract() + bins.fract() == 0.0
            && rows * bins == bytes.len() as f64,
        "<{tag}> has {} values, for {rows} rows of {bins}",
        bytes.len()
    );
    ensure!(
        least < most || bytes.iter().all(|&it| it == bytes[0]),
        "<{tag}> has varied values, but its `min` is its `max`"
    );
    let value = |byte: u8| least + (most - least) * f64::from(byte) / 255.0;
    Ok((bytes.into_iter().map(value).collect(), bins as usize))
}
