//! `$name` and `${name}`.

use super::*;

fn with(value: &str) -> String {
    format!(
        "params: {{n: 3, net: {{w: $n, twice: [$net.w, $net.w]}}, alias: $net, loop: [$loop], \
         cash: $$n, inner: $x}}\n\
         stages: {{a: {{matrix: {{x: [p], d: {{big: {{k: 1}}}}}}, run: x, with: {{v: {value}}}}}}}"
    )
}

#[test]
fn a_reference_keeps_its_type_and_text_stays_text() {
    for (value, expected) in [
        ("$n", "3"),
        ("'${n}'", "3"),
        ("$alias.twice", "[3,3]"),
        ("$net.twice.1", "3"),
        ("'${x}/${d}/${d.k}.npy'", r#""p/big/1.npy""#),
        ("$cash", r#""$n""#),
        ("'${cash} $$$$ $5 $'", r#""$n $$ $5 $""#),
    ] {
        assert_eq!(loads(&with(value)).jobs[0].spec.settings["v"].to_string(), expected);
    }
}

#[test]
fn a_faulty_reference_is_refused() {
    for (value, expected) in [
        ("$alais", "unknown param or axis `alais`; did you mean `alias`?"),
        ("$net.twic", "`net` has no field `twic`; did you mean `twice`?"),
        ("$x.npy", "`x` has no field `npy`: it is `p`"),
        ("data/$x", "inside longer text write `${x}`, or `$$` for a dollar"),
        ("'${n + 1}'", "expected a param or axis between `${` and `}`"),
        ("'a${net.twice}'", "`net.twice` is `[3,3]`, not text"),
        ("$loop", "params refer to each other: loop → loop"),
    ] {
        assert_eq!(complaint(&with(value)), expected);
    }
    let error = Project::new(&with("$inner")).try_load("pipeline.yaml", "").unwrap_err();
    assert!(error.ends_with("hint: a param cannot refer to an axis"), "{error}");
}

#[test]
fn an_axis_hides_a_param_only_where_it_flows() {
    let pipeline = loads(
        "
        params: {seed: 7}
        stages:
          a: {matrix: {seed: [$seed, 8]}, with: {s: $seed}, run: x}
          b: {inputs: {a: a}, gather: all, with: {s: $seed}, run: x}",
    );
    assert_eq!(settings(&pipeline, "a[seed=8]"), r#"{"s":8}"#);
    assert_eq!(settings(&pipeline, "b"), r#"{"s":7}"#);
}
