//! How values are spelt for commands and for built-ins, and what `--set` makes of them.

use super::*;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// What a command gets for a value that is written so.
fn given(written: &str) -> String {
    let pipeline = loads(&format!("stages: {{a: {{run: x, with: {{v: {written}}}}}}}"));
    pipeline.jobs[0].spec.variables["v"].clone()
}

/// The first line of the diagnostic for these arguments, without its place.
#[track_caller]
fn refusal(project: &Project, arguments: &str) -> String {
    let error = project.try_load("pipeline.yaml", arguments).expect_err("it loads");
    let line = error.lines().next().unwrap();
    line[line.find(": `").unwrap() + 2..].to_owned()
}

#[test]
fn a_number_keeps_its_type() {
    for (written, expected) in [
        ("1", "1"),
        ("1.0", "1.0"),
        ("1.", "1.0"),
        ("-2.00", "-2.0"),
        ("0.0", "0.0"),
        ("!!float 1", "1.0"),
        ("!replace 1.0", "1.0"),
        ("1e3", "1000"),
        ("2.5E+4", "25000"),
        ("1.0e3", "1000.0"),
        ("3.10", "3.1"),
        ("1e-4", "0.0001"),
        ("1e-7", "1.0e-7"),
        ("1.5e-7", "1.5e-7"),
        ("1e30", "1.0e+30"),
        ("[&one 1.0, *one, &many 1e3, *many, '1e-7']", r#"[1.0,1.0,1000,1000,"1e-7"]"#),
    ] {
        assert_eq!(given(written), expected, "{written}");
    }
}

#[test]
fn any_float_is_spelt_so_that_json_and_both_versions_of_yaml_read_it_back() {
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    let mut draw = || match random.random_range(0..3) {
        0 => f64::from_bits(random.random()),
        1 => f64::from(random.random::<i32>()),
        _ => format!("{}e{}", random.random_range(-9..10), random.random_range(-30..30))
            .parse()
            .unwrap(),
    };
    let floats: Vec<f64> = (0..2000).map(|_| draw()).filter(|it| it.is_finite()).collect();
    let point = |float: &f64| match format!("{float:e}") {
        text if text.contains('.') && float.fract() != 0.0 => text,
        _ if float.fract() == 0.0 && float.abs() < 1e19 => format!("{float:.1}"),
        text => text,
    };
    let spelt = given(&format!("[{}]", Vec::from_iter(floats.iter().map(point)).join(", ")));
    assert_eq!(serde_json::from_str::<Vec<f64>>(&spelt).unwrap(), floats);
    for number in spelt.trim_matches(['[', ']']).split(',') {
        let (digits, exponent) = number.split_once('e').unwrap_or((number, "+"));
        assert!(digits.contains('.') && exponent.starts_with(['+', '-']), "{number}");
    }
}

#[test]
fn a_value_is_spelt_the_same_by_whatever_way_it_reaches_a_command() {
    let project = Project::new(
        r#"
        params: {one: 1.0, steps: {scale: 1e-7, pca: 2, clf: 3}}
        stages:
          a:
            matrix: {share: [1.0], order: [{z: 1, a: 2}]}
            with: {flag: "--share=${share}", alias: $one}
            run: echo $one $steps"#,
    );
    assert_eq!(
        variables(&project.load("--set steps.pca=4.0"), r#"a[share=1.0,order={"z":1,"a":2}]"#),
        r#"alias=1.0 flag=--share=1.0 one=1.0 order={"z":1,"a":2} share=1.0 steps={"scale":1.0e-7,"pca":4.0,"clf":3}"#
    );
}

#[test]
fn a_built_in_sees_no_difference_between_spellings() {
    let spec = |count: &str, path: &str| {
        let yaml = format!(
            "stages: {{a: {{uses: make, matrix: {{n: [{count}]}}, with: {{{path}, count: $n}}}}}}"
        );
        let pipeline = Project::new(&yaml).with("2.npy", "").load("");
        let job = &pipeline.jobs[0];
        (job.spec.settings.to_string(), job.axes[0].plain_label().to_owned())
    };
    assert_eq!(spec("2.0", "path: '${n}.npy'"), spec("2", "path: 2.npy"));
}

#[test]
fn one_and_one_point_zero_are_two_labels_only_where_a_list_has_both() {
    let project = Project::new(
        "
        params: {p: 0}
        stages:
          both: {matrix: {x: [1, 1.0]}, run: x}
          swept: {run: echo $p}
          floats: {matrix: {y: [0.5, 1.0]}, run: x}
          integers: {matrix: {y: [1, 0.5]}, run: x}
          joined: {inputs: {a: floats, b: integers}, with: {z: $y}, run: x}",
    );
    let all = project.load("--sweep p=1,1.0");
    assert_eq!(names(&all, "both"), ["both[x=1]", "both[x=1.0]"]);
    assert_eq!(names(&all, "swept"), ["swept[p=1]", "swept[p=1.0]"]);
    assert_eq!(job(&all, "both[x=1.0]").axes[0].plain_label(), "1.0");
    assert_eq!(names(&all, "joined"), ["joined[y=0.5]", "joined[y=1.0]"]);
    for label in ["1", "1.0"] {
        let narrowed = project.load(&format!("--where x={label} --where y={label}"));
        assert_eq!(names(&narrowed, "both"), [format!("both[x={label}]")]);
        assert_eq!(inputs(&narrowed, "joined[y=1.0]"), ["a: floats[y=1.0]", "b: integers[y=1]"]);
    }
}

#[test]
fn an_inherited_axis_gives_way_to_other_names_and_a_gathered_one_is_gone() {
    let pipeline = loads(
        "
        stages:
          a: {uses: make, matrix: {seed: [0], data: [d], cores: [1], HOME: [h], fold: [f], n: [1]}}
          b: {inputs: {data: a}, gather: [fold], with: {n: mine}, run: x}",
    );
    assert_eq!(variables(&pipeline, "b[seed=0,data=d,cores=1,HOME=h,n=1]"), "n=mine seed=0");
}

#[test]
fn a_text_param_stays_text() {
    let project = Project::new(
        r#"
        params: {v: "3.9", alias: $v, m: {id: abc, n: 1}}
        stages: {a: {with: {w: word, file: "py${v}"}, run: echo $v $alias $m}}"#,
    );
    let variable = |arguments: &str, name: &str| {
        let pipeline = project.load(arguments);
        Vec::from_iter(pipeline.jobs.iter().map(|it| &*it.spec.variables[name])).join(" ")
    };
    for (arguments, name, expected) in [
        ("--set v=3.10", "v", "3.10"),
        ("--set v=3.10", "file", "py3.10"),
        ("--set v=1 --set v=1e3", "v", "1e3"),
        ("--set v=[a-z]+", "v", "[a-z]+"),
        ("--set v='3.10'", "v", "3.10"),
        ("--set alias=0x10", "alias", "0x10"),
        ("--set stages.a.with.w=1.50", "w", "1.50"),
        ("--set m.id=true --set m.n=1e3", "m", r#"{"id":"true","n":1000}"#),
        ("--set m.id=!replace 7", "m", r#"{"id":7,"n":1}"#),
        ("--sweep v=3.1,3.10", "v", "3.1 3.10"),
        ("--sweep v=3.1,3.10 --where v=3.10", "v", "3.10"),
        ("--sweep v=latest,3.10", "v", "latest 3.10"),
        ("--sweep m.id=sqrt,0.5", "m", r#"{"id":"sqrt","n":1} {"id":0.5,"n":1}"#),
        ("--sweep m.id=[1, 2]", "m", r#"{"id":1,"n":1} {"id":2,"n":1}"#),
    ] {
        assert_eq!(variable(arguments, name), expected, "{arguments}");
    }
}

#[test]
fn a_built_in_takes_what_is_set_on_a_text_param_as_it_can() {
    let project = Project::new(
        "{params: {n: all, path: x, t: 1h}, stages: {a: {uses: make, timeout: $t, with: {count: $n}}, b: {uses: make, with: {path: $path}}}}",
    );
    let pipeline = project.with("3.10", "").load("--set n=5 --set path=3.10 --set t=60");
    assert_eq!(settings(&pipeline, "a"), r#"{"count":5}"#);
    assert_eq!(settings(&pipeline, "b"), r#"{"count":0,"path":"3.10"}"#);
    assert_eq!(pipeline.jobs[0].spec.resources.timeout.unwrap().as_secs(), 60);
}

const READERS: &str = "
    params:
      train: {n_est: 50, tree: {depth: 2}}
      extra: {}
      models: {small: {width: 1}}
      critics: {signal: 1}
      plan: {steps: 1}
    sweep:
      plan: {short: {steps: 1}, long: {steps: 9, warmup: 1}}
    stages:
      fit: {matrix: {model: $models}, with: {rate: 1}, run: echo $train $extra $plan $loud}
      data: {uses: make, matrix: {kind: {one: $critics}}}
      gan: {uses: fit, inputs: {signals: data}, with: {critics: $kind}}";

#[test]
fn a_misspelt_field_that_only_commands_read_is_refused() {
    let project = Project::new(READERS);
    project.refuses(
        "--set train.nest=100",
        "
        --set train.nest=100: `train` has no field `nest`; did you mean `n_est`?
          hint: to add the field, write `+train.nest`",
    );
    for (arguments, expected) in [
        ("--sweep train.nest=1,2", "`train` has no field `nest`; did you mean `n_est`?"),
        ("--set train={nest: 1}", "`train` has no field `nest`; did you mean `n_est`?"),
        ("--set train.tree.dept=1", "`train.tree` has no field `dept`; did you mean `depth`?"),
        ("--set train.tre.depth=1", "`train` has no field `tre`; did you mean `tree`?"),
        ("--set models.small.widh=1", "`models.small` has no field `widh`; did you mean `width`?"),
        ("--set plan.step=1", "`plan` has no field `step`; did you mean `steps`?"),
        (
            "--set stages.fit.with.rat=1",
            "`stages.fit.with` has no field `rat`; did you mean `rate`?",
        ),
    ] {
        assert_eq!(refusal(&project, arguments), expected);
    }
}

#[test]
fn a_field_is_added_with_a_plus_or_where_it_cannot_go_unnoticed() {
    let project = Project::new(READERS);
    for (arguments, expected) in [
        ("--set +train.new=1", r#"{"depth":2},"new":1}"#),
        ("--set +train.new=1 --set train.new=2", r#""new":2}"#),
        ("--sweep +train.new=3,4", r#""new":4}"#),
        ("--set train=!replace {new: 1}", r#"{"new":1}"#),
        ("--set extra.a=1 --set extra.b=2", r#"{"a":1,"b":2}"#),
        ("--set models.big={width: 9}", "big"),
        ("--set plan.warmup=5", r#"{"steps":1,"warmup":5}"#),
        ("--set stages.fit.with.loud=very", "very"),
    ] {
        let pipeline = project.load(arguments);
        let mut values = pipeline.jobs.iter().flat_map(|job| job.spec.variables.values());
        assert!(values.any(|value| value.ends_with(expected)), "{arguments}");
    }
    let pipeline = project.load("--set critics.derivative=2");
    assert!(settings(&pipeline, "gan[kind=one]").contains(r#""derivative":2.0"#));
}

#[test]
fn a_field_in_a_commands_text_is_refused() {
    let project = |run: &str| {
        Project::new(&format!(
            "params: {{train: {{lr: 0.1}}, name: a}}\nstages:\n  a:\n    matrix: {{model: {{big: {{width: 9}}}}}}\n    with: {{own: [1]}}\n    run: |\n      {run}"
        ))
    };
    project("fit --lr $train.lr").refuses(
        "",
        "
        pipeline.yaml:6:10: `$train.lr` is no field in `run`, whose text goes to bash as it is
          6 |     run: |
            |          ^
          job: a[model=big]
          hint: give the stage `with: {lr: $train.lr}`, and write `$lr`
          hint: to follow the variable with text, write `${train}.lr`",
    );
    for written in ["${train.lr}", "$train.typo", "$model.width", "${name.x}", "$own.0"] {
        let refusal = refusal(&project(&format!("echo \"it's {written}\"")), "");
        assert!(refusal.starts_with(&format!("`{written}` is no field")), "{refusal}");
    }
    let fine =
        r#"echo "$name.csv $model.pt ${model}.width $train. \$train.lr" '${train.lr}' # $train.lr"#;
    assert_eq!(project(fine).load("").jobs.len(), 1);
}
