//! The jobs' own images, Markdown and small tables.

use super::{data_url, markdown};
use crate::{
    compare::Findings,
    number,
    study::{Entry, Study, files::extension},
    tables::{Column, Grid, Tables, Value},
    text::{list, phrase},
};
use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use maud::{Markup, html};
use pipe_measures::rows::{Rows, decode};
use std::{
    collections::HashSet,
    fs,
    path::{Component, Path},
};

/// The most names of files, and the most jobs whose file of one name is shown.
const MOST_NAMES: usize = 48;
const MOST_JOBS: usize = 6;
/// In bytes: of one image, of one text, and of all together.
const IMAGE: u64 = 4 << 20;
const TEXT: u64 = 128 << 10;
const ALL: u64 = 9 << 20;
/// Of a table that `show` does not name.
const SMALL: (usize, usize) = (30, 12);

fn media_type(path: &str) -> Option<&'static str> {
    Some(match &*extension(path) {
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "gif" => "image/gif",
        "webp" => "image/webp",
        "svg" => "image/svg+xml",
        _ => return None,
    })
}

struct Shelf<'a, 't> {
    study: &'a Study<'a>,
    tables: &'a mut Tables<'t>,
    /// The bytes that may still be shown.
    room: u64,
}

impl Shelf<'_, '_> {
    fn read(&mut self, file: &Path, most: u64) -> Result<Vec<u8>> {
        let size = fs::metadata(file)?.len();
        ensure!(size <= most, "it is over {} KiB", number::count((most >> 10) as usize));
        self.room = self
            .room
            .checked_sub(size)
            .with_context(|| format!("the files shown have reached {} MiB", ALL >> 20))?;
        Ok(fs::read(file)?)
    }

    fn image(&mut self, folder: &Path, path: &str) -> Result<String> {
        let is_inside = Path::new(path)
            .components()
            .all(|it| matches!(it, Component::Normal(_) | Component::CurDir));
        let kind =
            media_type(path).filter(|_| is_inside).context("it is no image in the job's output")?;
        Ok(data_url(kind, &self.read(&folder.join(path), IMAGE)?))
    }

    fn table(&mut self, text: &str, entry: &Entry, path: &str, title: &str) -> Result<Markup> {
        let (mut reader, mut row, mut rows) =
            (Rows::new(text)?, csv::StringRecord::new(), Vec::new());
        let width = reader.header.len();
        while reader.next(&mut row)? {
            let value = |text| Value {
                number: reader.number(text).filter(|it| it.is_finite()),
                ..Value::text(text)
            };
            ensure!(
                row.iter().skip(width).all(str::is_empty),
                "a row has more cells than its header"
            );
            rows.push(Vec::from_iter(
                (0..width).map(|at| value(row.get(at).unwrap_or_default().trim())),
            ));
        }
        let is_small = rows.len() <= SMALL.0 && width <= SMALL.1;
        ensure!(
            is_small || self.study.report.show.is_some(),
            "it has over {} rows or {} columns; name it under `show`",
            SMALL.0,
            SMALL.1
        );
        ensure!(!rows.is_empty(), "it has no rows");
        let is_text =
            |at: usize| rows.iter().any(|row| !row[at].text.is_empty() && row[at].number.is_none());
        let columns = reader
            .header
            .iter()
            .enumerate()
            .map(|(at, title)| Column { is_text: is_text(at), ..Column::texts(title) })
            .collect();
        // A share with seventeen digits is shortened on the page. The CSV file has each cell as typed.
        for value in rows.iter_mut().flatten() {
            value.in_full = Some(value.text.clone());
            if let Some(number) = value
                .number
                .filter(|it| it.abs() < 1e3 && it.fract() != 0.0 && value.text.len() > 12)
            {
                value.text = number::brief(number);
            }
        }
        let stem = path.rsplit_once('.').map_or(path, |it| it.0);
        let subject =
            format!("{} {stem} {}", entry.input, self.study.axes.describe(&entry.member.axes));
        self.tables.add(Grid::new(&subject, title, columns, rows))
    }

    fn show(&mut self, entry: &Entry, folder: &Path, path: &str, title: &str) -> Result<Markup> {
        if media_type(path).is_some() {
            let url = self.image(folder, path)?;
            return Ok(
                html! { figure { img.own src=(url) alt={ (path) " of " (title) }; figcaption { (title) } } },
            );
        }
        let kind = extension(path);
        ensure!(kind != "pdf", "a page cannot hold a PDF; save it as PNG or SVG too");
        let bytes = self.read(&folder.join(path), TEXT)?;
        let text = decode(&bytes);
        let body = match &*kind {
            _ if text.contains('\0') => bail!("it is neither an image nor a text"),
            "csv" | "tsv" => return self.table(&text, entry, path, title),
            "md" => markdown::render(&text, |link| {
                let image = self.image(&folder.join(Path::new(path).parent()?), link);
                image
                    .inspect_err(|error| {
                        self.study.leave_out(format!(
                            "The image `{link}` in `{path}` is not shown: {error}."
                        ))
                    })
                    .ok()
            }),
            _ => html! { pre { (text) } },
        };
        Ok(html! { .text-file { p.caption { b { (title) } } (body) } })
    }
}

/// One job of each group, and each model's best before any model's second.
fn choose<'a>(findings: &Findings, jobs: &[&'a Entry<'a>]) -> Vec<&'a Entry<'a>> {
    let (axes, mut groups) = (&findings.study.axes, HashSet::new());
    let mut chosen = Vec::from_iter(jobs.iter().copied().filter(|it| groups.insert(&it.group)));
    chosen.sort_by_cached_key(|it| findings.place(&it.group).unwrap_or(usize::MAX));
    let mut turns = IndexMap::<_, usize>::new();
    let mut turn = |it: &Entry<'a>| {
        *turns
            .entry((axes.problem(&it.group), axes.model_rank(&it.group)))
            .and_modify(|it| *it += 1)
            .or_default()
    };
    let mut in_turn = Vec::from_iter(chosen.into_iter().map(|it| (turn(it), it)));
    in_turn.sort_by_key(|it| it.0);
    // Without groups to tell apart, the repeats are all there is to see.
    if in_turn.len() == 1 { jobs.to_vec() } else { in_turn.into_iter().map(|it| it.1).collect() }
}

pub fn render<'a>(findings: &'a Findings<'a>, tables: &'a mut Tables) -> Markup {
    let study = findings.study;
    let mut names: IndexMap<(&str, &str), Vec<&Entry>> = IndexMap::new();
    for entry in &study.entries {
        entry
            .files
            .shown
            .iter()
            .for_each(|path| names.entry((entry.input, path)).or_default().push(entry));
    }
    for pattern in study.report.show.iter().flatten() {
        let is_met = |it: glob::Pattern| {
            names.keys().any(|(_, path)| crate::study::files::matches(&it, path))
        };
        if !glob::Pattern::new(pattern).is_ok_and(is_met) {
            study.leave_out(format!("No job has a file that matches `{pattern}`."));
        }
    }
    let mut names = Vec::from_iter(names);
    study.limit(&mut names, MOST_NAMES, "names of the jobs' own files (choose them with `show`)");
    let mut shelf = Shelf { study, tables, room: ALL };
    let mut of_name = |((input, path), jobs): ((&str, &str), Vec<&'a Entry<'a>>)| {
        let (mut shown, mut reasons) = (Vec::new(), indexmap::IndexSet::new());
        for entry in choose(findings, &jobs).into_iter().take(MOST_JOBS) {
            let Ok(folder) = &entry.member.folder else { continue };
            let is_best = findings.place(&entry.group) == Some(0)
                && findings.leading().len() == 1
                && !entry.group.is_empty();
            let title = phrase([
                &*study.axes.describe(&entry.member.axes),
                if is_best { "the best" } else { "" },
            ]);
            match shelf.show(entry, folder, path, if title.is_empty() { path } else { &title }) {
                Ok(markup) => shown.push(markup),
                Err(error) => drop(reasons.insert(format!("{error:#}"))),
            }
        }
        let why = if reasons.is_empty() { String::new() } else { format!(": {}", list(reasons)) };
        match shown.len() {
            0 => study.leave_out(format!("`{path}` of `{input}` is not shown{why}.")),
            count if count < jobs.len() => {
                study.leave_out(format!(
                    "`{path}` of `{input}` is shown for {count} of {} jobs{why}.",
                    number::count(jobs.len())
                ));
            }
            _ => {}
        }
        html! { @if !shown.is_empty() { h3 { (path) " " span.case { "of " (input) } } .shelf { @for it in shown { (it) } } } }
    };
    html! { @for name in names { (of_name(name)) } }
}
