//! Files as people type and save them.

use super::*;

#[test]
fn a_key_given_twice_is_refused() {
    refuses(
        "
        stages:
          train: {run: a}
          train: {run: b}",
        "
        pipeline.yaml:3:3: `train` is given twice
          3 |   train: {run: b}
            |   ^",
    );
}

#[test]
fn a_mappings_own_keys_win_over_merged_ones() {
    let pipeline = loads(
        "
        x-base: &base {lr: 1, depth: 3}
        x-more: &more {depth: 4, width: 5}
        stages:
          a: {run: x, with: {<<: *base, lr: 2}}
          b: {run: x, with: {lr: 2, <<: [*base, *more]}}",
    );
    assert_eq!(variables(&pipeline, "a"), "depth=3 lr=2");
    assert_eq!(variables(&pipeline, "b"), "depth=3 lr=2 width=5");
}

#[test]
fn a_fault_behind_an_alias_is_shown_at_the_anchor() {
    refuses(
        "
        x-base: &base {run: x, cores: many}
        stages: {a: !replace {<<: *base}}",
        "
        pipeline.yaml:1:31: expected a whole number, 1 or more, found `many`
          1 | x-base: &base {run: x, cores: many}
            |                               ^
          job: a",
    );
}

#[test]
fn an_anchor_defined_twice_is_refused() {
    refuses(
        "params: {one: &a 1, two: &a 2, three: &b 3, copy: *a}",
        "
        pipeline.yaml:1:26: the anchor `&a` is defined twice
          1 | params: {one: &a 1, two: &a 2, three: &b 3, copy: *a}
            |                          ^",
    );
    loads("stages: {one: &a {run: 'f(&a, &a)'}, two: *a} # &a");
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let clean = "stages:\n  a:\n    with: {é: 1}\n    run: |\n      one\n      two\n";
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let action = |text: &str| format!("{:?}", loads(text).stages[0].action);
    assert_eq!(action(&saved(&clean.replace('é', "e"))), action(&clean.replace('é', "e")));
    refuses(
        &saved(clean),
        "
        pipeline.yaml:3:12: `é` cannot name a variable; use letters, digits and `_`
          3 |     with: {é: 1}
            |            ^
          job: a",
    );
}

#[test]
fn labels_are_as_typed() {
    let pipeline = loads(
        "
        stages:
          a: {matrix: {x: [no, 010, 10, '3.10']}, run: x}
          b: {matrix: {x: {no: 1, 010: 2, 3.10: 3, 1e-4: 4}}, where: {x: [010, 3.10, 0.0001]}, run: x}",
    );
    assert_eq!(names(&pipeline, "a"), ["a[x=no]", "a[x=010]", "a[x=10]", "a[x=3.10]"]);
    assert_eq!(names(&pipeline, "b"), ["b[x=010]", "b[x=3.10]", "b[x=1e-4]"]);
}

#[test]
fn a_braced_reference_in_brackets_gets_a_hint() {
    refuses(
        "params: {all: [${x}]}",
        "
        pipeline.yaml:1:17: invalid YAML: did not find expected ',' or ']', while parsing a flow sequence at line 1 column 15
          1 | params: {all: [${x}]}
            |                 ^
          hint: inside [ ] or { }, write `$x` for `${x}`, or put the text in quotes",
    );
}

#[test]
fn invisible_faults_are_named() {
    for (text, hint) in [
        ("params:\n  a: 1\n  b:\u{a0}2\nstages:", "line 3 has a no-break space after a colon"),
        ("params:\n\ta: 1", "indent with spaces, not tabs"),
    ] {
        let error = Project::new(text).try_load("pipeline.yaml", "").unwrap_err();
        assert!(error.ends_with(hint), "{error}");
    }
}

#[test]
fn what_is_no_pipeline_is_refused() {
    for (text, expected) in [
        ("", "expected a mapping of `params`, `stages` and the like, found nothing"),
        ("params: {}", "the pipeline has no `stages`"),
        ("stage: {}", "unknown field `stage`; did you mean `stages`?"),
        ("stages: [a]", "expected a mapping of stages, found a list"),
        ("stages: {a: {}}", "`a` needs `uses` or `run`"),
        ("stages: !repalce {}", "unknown tag `!repalce`; did you mean `replace`?"),
        ("params: {a: .nan}", "a number must be finite; put it in quotes to pass it as text"),
        ("params: {a.b: 1}", "a param cannot be named `a.b`"),
        ("stages: {}\n---\nstages: {}", "a second `---` document"),
    ] {
        assert_eq!(complaint(text), expected);
    }
}

#[test]
fn a_long_line_is_cut_around_the_fault() {
    let labels = format!("{:?}", Vec::from_iter((0..500).chain([7]).chain(500..999)));
    let project = Project::new(&format!("stages: {{a: {{run: x, matrix: {{i: {labels}}}}}}}"));
    let error = project.try_load("pipeline.yaml", "").unwrap_err();
    let [_, line, caret] = error.lines().collect::<Vec<_>>()[..] else { panic!("{error}") };
    let marked: String = line.chars().skip(caret.len() - 1).collect();
    assert!(marked.starts_with("7, 500") && line.len() < 120, "{error}");
}

#[test]
fn a_key_without_a_colon_is_refused() {
    let (space, comma) = ("with a space after the colon", "a comma ends a number or unquoted text");
    for (text, key, hint) in [
        ("{count:20}", "count:20", space),
        ("{seed: 1, count=20}", "count=20", space),
        ("{count: 2,000}", "000", comma),
        ("{1, 2, 3}", "1", comma),
        ("{title: one, 'two'}", "two", comma),
    ] {
        let project = Project::new(&format!("params: {{a: {text}}}"));
        let error = project.try_load("pipeline.yaml", "").unwrap_err();
        assert!(error.contains(&format!(": `{key}` is a key without a value")), "{error}");
        assert!(error.ends_with(hint), "{error}");
    }
    let pipeline = loads(
        "
        stages:
          a:
            run: x
            matrix:
              x: {'16:9': , \"b\" : null, 'it''s': ~, \"\\u00e9\": , '': , c: &v e}
            with:
              ? d
              : 1
              *v : 2",
    );
    assert_eq!(names(&pipeline, "").len(), 6);
    assert_eq!(variables(&pipeline, "a[x=16:9]"), "d=1 e=2 x=16:9");
}
