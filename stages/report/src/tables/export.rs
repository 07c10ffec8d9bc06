//! A table as LaTeX, CSV and Markdown.

use super::{Column, Grid, Value, grid::SHARED};
use anyhow::Result;
use pipe_format_table::inert;

const SMOKE_TEST: &str = "Smoke test: these are not results.";
/// Shrinks a table that is too wide, if the document has loaded graphicx.
const FIT: &str = "\\ifdefined\\resizebox\\ifdim\\wd0>\\textwidth\\setbox0=\\hbox{\\resizebox{\\textwidth}{!}{\\box0}}\\fi\\fi\n\\leavevmode\\box0";
/// A float holds so many rows, and a longer table goes on in another.
const ROWS_ON_A_PAGE: usize = 36;
/// A column with a longer text is set as paragraphs.
const LONG: usize = 32;
/// In Unicode's order.
const GREEK: &str = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho varsigma \
    sigma tau upsilon phi chi psi omega";

/// How a format writes text, and a value's bounds.
struct Notation {
    escape: fn(&str) -> String,
    bounds: fn(&str, &str) -> String,
    strong: fn(&str) -> String,
}

pub fn caption(grid: &Grid, is_smoke_test: bool) -> String {
    let (warning, shared) =
        (if is_smoke_test { SMOKE_TEST } else { "" }, if grid.has_shared() { SHARED } else { "" });
    format!("{warning} {}. {} {shared}", grid.title, grid.about).trim().into()
}

/// Numbers are in full. A column gets others beside it for the bounds and the remarks, if it has any.
pub fn csv(grid: &Grid, is_smoke_test: bool) -> Result<String> {
    let has =
        |column: usize, test: fn(&Value) -> bool| grid.rows.iter().any(|row| test(&row[column]));
    let extras = (0..grid.columns.len()).map(|at| {
        (
            has(at, |it| it.bounds.is_some()),
            has(at, |it| it.shortfall.is_some() || it.aside.is_some()),
        )
    });
    let (extras, mut writer) = (Vec::from_iter(extras), csv::Writer::from_writer(Vec::new()));
    let mut write = |cells: &mut dyn Iterator<Item = [String; 4]>, last: &str| {
        let kept = cells.zip(&extras).flat_map(|(cells, &(bounds, remarks))| {
            cells
                .into_iter()
                .zip([true, bounds, bounds, remarks])
                .filter(|it| it.1)
                .map(|it| inert(&it.0))
        });
        writer.write_record(kept.chain(is_smoke_test.then(|| last.into())))
    };
    let titles = |title: String| {
        ["", " (least)", " (greatest)", " (remark)"].map(|it| format!("{title}{it}"))
    };
    write(&mut grid.columns.iter().map(|it| titles(it.full_title())), "Warning")?;
    for row in &grid.rows {
        let cells = |(value, column): (&Value, &Column)| {
            let number = value.number.filter(|_| !column.is_text).map(|it| format!("{it:?}"));
            let number = number.map(|it| it.strip_suffix(".0").unwrap_or(&it).to_owned());
            let text = value.in_full.clone().or(number).unwrap_or_else(|| value.text.clone());
            let [least, most] = value
                .bounds
                .as_ref()
                .map_or([None; 2], |it| it.1.map(Some))
                .map(|it| it.map_or(String::new(), |it| format!("{it:?}")));
            let remarks =
                Vec::from_iter(value.aside.iter().chain(&value.shortfall).map(String::as_str));
            [text, least, most, remarks.join("; ")]
        };
        write(&mut row.iter().zip(&grid.columns).map(cells), SMOKE_TEST)?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

impl Notation {
    /// The head, and then each row.
    fn lines(&self, grid: &Grid) -> Vec<Vec<String>> {
        let head = grid.columns.iter().map(|it| (self.escape)(&it.full_title())).collect();
        let rows = grid.rows.iter().map(|row| row.iter().map(|it| self.value(it)).collect());
        std::iter::once(head).chain(rows).collect()
    }

    fn value(&self, value: &Value) -> String {
        let mut text = (self.escape)(if value.is_absent() { "–" } else { &value.text });
        if value.is_strong {
            text = (self.strong)(&text);
        }
        text.extend(value.is_shared.then(|| (self.escape)("†")));
        text.extend(value.bounds.iter().map(|it| (self.bounds)(&it.0[0], &it.0[1])));
        text.extend(
            value.aside.iter().chain(&value.shortfall).map(|it| (self.escape)(&format!(" ({it})"))),
        );
        text
    }
}

/// It needs no package. Its label is `tab:` and the `stem` of its file.
pub fn latex(grid: &Grid, caption: &str, stem: &str) -> String {
    let bounds = |above: &str, below: &str| format!("$^{{{above}}}_{{{below}}}$").replace('−', "-");
    let notation =
        Notation { escape: escape_latex, bounds, strong: |text| format!("\\textbf{{{text}}}") };
    let lines =
        Vec::from_iter(notation.lines(grid).iter().map(|cells| cells.join(" & ") + " \\\\\n"));
    let is_long = |at: usize| {
        let length = |it: &Value| it.text.len() + it.aside.as_ref().map_or(0, String::len);
        grid.rows.iter().any(|row| length(&row[at]) > LONG)
    };
    let width = 0.9 / (grid.columns.len() as f64 * 0.75).max(1.0);
    let align =
        String::from_iter(grid.columns.iter().enumerate().map(
            |(at, column)| match column.is_text {
                true if is_long(at) => format!("p{{{width:.2}\\textwidth}}"),
                true => "l".into(),
                false => "r".into(),
            },
        ));
    let label = format!("tab:{stem}");
    let float = |(index, rows): (usize, &[String])| {
        let caption = match index {
            0 => format!("\\caption{{{}}}\n\\label{{{label}}}", escape_latex(caption)),
            _ => format!("Table~\\ref{{{label}}}, continued.\\par\\smallskip"),
        };
        // LaTeX holds back only so many floats.
        let flush = if index % 10 == 9 { "\\clearpage\n" } else { "" };
        format!(
            "\\begin{{table*}}\n\\centering\n{caption}\n\\renewcommand{{\\arraystretch}}{{1.3}}\n\\footnotesize\n\\setlength{{\\tabcolsep}}{{4pt}}\n\
             \\setbox0=\\hbox{{\\begin{{tabular}}{{{align}}}\n\\hline\n{}\\hline\n{}\\hline\n\\end{{tabular}}}}\n{FIT}\n\\end{{table*}}\n{flush}",
            lines[0],
            rows.concat()
        )
    };
    lines[1..].chunks(ROWS_ON_A_PAGE).enumerate().map(float).collect()
}

fn escape_latex(text: &str) -> String {
    let escape = |letter: char| match letter {
        '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{letter}"),
        '<' | '>' | '|' => format!("${letter}$"),
        // The end of the row above would take either for its option.
        '[' | '*' => format!("{{{letter}}}"),
        '\\' => "\\textbackslash{}".into(),
        '^' | '~' => format!("\\{letter}{{}}"),
        '−' => "$-$".into(),
        '–' => "--".into(),
        '†' => "$^\\dagger${}".into(),
        '₀'..='₉' => format!("$_{}$", letter as u32 - '₀' as u32),
        'ο' => "o".into(),
        'α'..='ω' => format!(
            "$\\{}$",
            GREEK.split(' ').nth(letter as usize - 'α' as usize).unwrap_or_default()
        ),
        '×' => "$\\times$".into(),
        '½' => "1/2".into(),
        '-' => "-{}".into(),
        '—' => "---".into(),
        '²' | '³' => format!("$^{}$", letter as u32 - '°' as u32),
        '≥' => "$\\geq$".into(),
        '≤' => "$\\leq$".into(),
        '≈' => "$\\approx$".into(),
        '→' => "$\\to$".into(),
        'Ł' => "\\L{}".into(),
        'ł' => "\\l{}".into(),
        'Γ' | 'Δ' | 'Θ' | 'Λ' | 'Ξ' | 'Π' | 'Σ' | 'Φ' | 'Ψ' | 'Ω' => {
            let name = GREEK.split(' ').nth(letter as usize - 'Α' as usize).unwrap_or_default();
            format!("$\\{}$", crate::text::capitalised(name))
        }
        '…' => "\\ldots{}".into(),
        '"' => "''".into(),
        _ if letter.is_control() => " ".into(),
        // Plain LaTeX has these, and stops at most others.
        ' '..='~' | 'À'..='Ï' | 'Ñ'..='Ý' | 'ß'..='ï' | 'ñ'..='ý' | '°' | '±' | 'µ' | '·' | '’' => {
            letter.into()
        }
        _ => format!("{{[}}U+{:04X}]", letter as u32),
    };
    text.chars().map(escape).collect()
}

pub fn markdown(grid: &Grid, caption: &str) -> String {
    let bounds = |above: &str, below: &str| format!(" ({above} {below})");
    let mut lines =
        Notation { escape: escape_markdown, bounds, strong: |text| format!("**{text}**") }
            .lines(grid);
    let align = |column: &Column| if column.is_text { "---" } else { "--:" }.into();
    lines.insert(1, grid.columns.iter().map(align).collect());
    let lines = String::from_iter(lines.iter().map(|cells| format!("| {} |\n", cells.join(" | "))));
    format!("{}\n\n{lines}", escape_markdown(caption))
}

fn escape_markdown(text: &str) -> String {
    let escape = |letter: char| match letter {
        _ if "\\`*_[]<>|&$~#".contains(letter) => format!("\\{letter}"),
        _ if letter.is_control() => " ".into(),
        _ => letter.into(),
    };
    text.chars().map(escape).collect()
}
