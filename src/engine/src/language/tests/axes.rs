//! Flowing axes, filters, gathering, unions and `--where`.

use super::*;

#[test]
fn axes_flow_downstream_and_inputs_join_on_them() {
    let pipeline = loads(ABLATION);
    assert_eq!(pipeline.jobs.len(), 2 + 8 + 1 + 4 + 1);
    assert_eq!(
        settings(&pipeline, "train[dataset=bbh,model=dvgan,seed=1]"),
        r#"{"critics":{"derivative":0.5,"signal":0.5},"schedule":{"steps":1500,"batch_size":32},"seed":1}"#
    );
    assert_eq!(
        inputs(&pipeline, "match[dataset=bbh,model=wgan,seed=1]"),
        [
            "fake: train[dataset=bbh,model=wgan,seed=1]",
            "real: simulate[dataset=bbh]",
            "templates: bank"
        ]
    );
    assert_eq!(
        inputs(&pipeline, "report")[1],
        "real: (simulate[dataset=bbh] simulate[dataset=pulse])"
    );
}

#[test]
fn an_axis_carries_its_settings_and_labels_downstream() {
    let pipeline = loads(
        "
        stages:
          last: {inputs: {x: middle}, matrix: {k: $dataset.ks}, with: {steps: $dataset.steps}, run: x}
          middle: {inputs: {x: first}, run: x}
          first:
            matrix: {dataset: {pulse: {steps: [a], ks: [1]}, blip: {steps: [{b: 2}, a], ks: [1, 2]}}}
            run: x",
    );
    assert_eq!(names(&pipeline, "last").len(), 3);
    assert_eq!(settings(&pipeline, "last[dataset=blip,k=2]"), r#"{"steps":[{"b":2},"a"]}"#);
}

#[test]
fn inputs_are_filtered_and_gathered_on_their_own() {
    let pipeline = loads(
        "
        stages:
          a: {matrix: {x: [1, 2], seed: [0, 1, 2]}, exclude: {x: 2, seed: [0, 1]}, run: x}
          b: {matrix: {x: [1, 2]}, run: x}
          c: {inputs: {a: a, b: b}, gather: seed, where: {seed: [0, 2]}, run: x}",
    );
    assert_eq!(inputs(&pipeline, "c[x=1]"), ["a: (a[x=1,seed=0] a[x=1,seed=2])", "b: b[x=1]"]);
    assert_eq!(inputs(&pipeline, "c[x=2]"), ["a: (a[x=2,seed=2])", "b: b[x=2]"]);
}

#[test]
fn jobs_that_gather_the_same_share_one_group() {
    let pipeline = loads(&format!(
        "
        params: {{all: {:?}}}
        stages:
          a: {{matrix: {{i: $all}}, run: x}}
          b: {{inputs: {{a: a}}, gather: all, matrix: {{i: $all}}, run: x}}
          c: {{inputs: {{a: a}}, gather: [i], run: x}}",
        Vec::from_iter(0..3000)
    ));
    assert_eq!((pipeline.jobs.len(), pipeline.groups.len()), (6001, 1));
    assert_eq!(pipeline.graph.edge_count(), 6001);
}

const UNION: &str = "
    stages:
      gan: {matrix: {model: [wgan], seed: [0, 1]}, run: x}
      mine: {matrix: {model: [mine]}, run: x}
      score: {inputs: {fake: [gan, mine]}, run: echo $seed}
      mean: {inputs: {fake: [gan, mine]}, gather: [seed], run: x}
      all: {inputs: {fake: [gan, mine]}, gather: all, run: x}";

#[test]
fn a_member_of_a_union_is_repeated_along_an_axis_that_it_lacks() {
    let pipeline = loads(UNION);
    assert_eq!(names(&pipeline, "score").len(), 4);
    assert_eq!(inputs(&pipeline, "score[model=mine,seed=1]"), ["fake: mine[model=mine]"]);
    assert_eq!(variables(&pipeline, "score[model=mine,seed=1]"), "model=mine seed=1");
    assert_eq!(inputs(&pipeline, "mean[model=mine]"), ["fake: (mine[model=mine])"]);
    assert_eq!(
        inputs(&pipeline, "all"),
        ["fake: (mine[model=mine] gan[model=wgan,seed=0] gan[model=wgan,seed=1])"]
    );
}

#[test]
fn a_member_of_a_union_keeps_its_own_labels() {
    let pipeline = Project::new(UNION).load("--set stages.mine.matrix.seed=[7]");
    assert_eq!(
        names(&pipeline, "score"),
        ["score[model=wgan,seed=0]", "score[model=wgan,seed=1]", "score[model=mine,seed=7]"]
    );
}

#[test]
fn members_of_a_union_must_differ() {
    Project::new(UNION).refuses(
        "--set stages.mine.matrix=null",
        "
        pipeline.yaml:4:32: `gan` and `mine` both give fake[model=wgan,seed=0]
          4 |   score: {inputs: {fake: [gan, mine]}, run: echo $seed}
            |                                ^
          hint: tell them apart by a label, as in `matrix: {model: [mine]}`",
    );
}

#[test]
fn a_value_that_the_inputs_disagree_on_cannot_be_used() {
    let with = |b: &str, with: &str| {
        format!(
            "stages: {{a: {{matrix: {{x: {{p: 1}}}}, run: x}}, b: {{matrix: {{x: {b}}}, run: x}}, \
             c: {{inputs: {{one: b, two: a}}, with: {with}, run: x}}}}"
        )
    };
    assert_eq!(settings(&loads(&with("[p]", "{v: $x}")), "c[x=p]"), r#"{"v":1}"#);
    assert_eq!(names(&loads(&with("{p: 2}", "{}")), "c"), ["c[x=p]"]);
    assert_eq!(
        complaint(&with("{p: 2}", "{v: $x}")),
        "the inputs give the axis `x` different values"
    );
}

#[test]
fn where_leaves_a_report_runnable_and_no_needless_job() {
    let pipeline = Project::new(ABLATION).load("--where dataset=pulse --where seed=1");
    assert_eq!(
        names(&pipeline, ""),
        [
            "simulate[dataset=pulse]",
            "train[dataset=pulse,model=wgan,seed=1]",
            "train[dataset=pulse,model=dvgan,seed=1]",
            "report"
        ]
    );
    assert_eq!(inputs(&pipeline, "report"), ["match: ()", "real: (simulate[dataset=pulse])"]);
}

#[test]
fn where_takes_several_labels_however_a_number_is_spelled() {
    let project = Project::new("stages: {a: {matrix: {x: [0.0001, 1.81, 1.84, 'p,q']}, run: x}}");
    let narrowed = |arguments| names(&project.load(arguments), "");
    assert_eq!(narrowed("--where x=1e-4,1.84"), ["a[x=0.0001]", "a[x=1.84]"]);
    assert_eq!(narrowed("--where x=p,q --where x=1.810"), ["a[x=1.81]", "a[x=p,q]"]);
    project.refuses("--where y=1", "--where y=1: unknown axis `y`; expected one of: x");
    project.refuses("--where x=p,r", "--where x=p,r: unknown `x` label `p`; did you mean `p,q`?");
    project.refuses("--where x", "--where x: expected `--where axis=label`");
}

#[test]
fn an_unknown_label_is_refused() {
    refuses(
        &ABLATION.replace("{dataset: bbh}", "{dataset: [bbh, plse]}"),
        "
        pipeline.yaml:26:28: unknown `dataset` label `plse`; did you mean `pulse`?
          26 |     where: {dataset: [bbh, plse]}
             |                            ^",
    );
}

#[test]
fn nothing_vanishes_in_silence() {
    let start = "stages: {a: {matrix: {x: [1, 2]}, run: x}, z: {matrix: {x: [3], w: [1]}, run: x}";
    for (fields, expected) in [
        ("inputs: {a: a, z: z}", "`b` has no job: its inputs have no labels in common"),
        ("matrix: {y: []}", "`b` has no job: an axis of its `matrix` is empty"),
        ("matrix: {y: null}", "expected a list of labels, found nothing"),
        ("matrix: {y: [1000, 1e3]}", "the label `1000` is given twice"),
        ("matrix: {y: [1]}, where: {y: 2}", "unknown `y` label `2`; expected one of: 1"),
        ("inputs: {a: a}, exclude: [{x: 3}]", "unknown `x` label `3`; expected one of: 1, 2"),
        (
            "inputs: {a: a}, exclude: [{x: [1, 2]}]",
            "`b` has no job: nothing is left after `where` and `exclude`",
        ),
        (
            "inputs: {a: a}, gather: all, matrix: {y: [1]}, exclude: [{x: 1, y: 1}]",
            "no job has all of these axes, so this excludes nothing",
        ),
        ("inputs: {a: a}, where: {w: 1}", "unknown axis `w`; expected one of: x"),
        ("inputs: {a: a}, gather: [xx]", "unknown axis `xx`; did you mean `x`?"),
        ("inputs: {a: a}, matrix: {x: [1]}", "the inputs already bring the axis `x`"),
        ("inputs: {a: [a, a]}", "`a` is given twice"),
        ("inputs: {a: []}", "an input needs at least one stage"),
        ("inputs: {a: aa}", "unknown stage `aa`; did you mean `a`?"),
        ("inputs: {a: a}, partial: true", "`partial` needs `gather`"),
        ("gather: all", "`b` has no inputs to gather"),
        ("input: {a: a}", "unknown field `input`; did you mean `inputs`?"),
        ("publish: yes", "expected `true` or `false`, found `yes`"),
        ("uses: make", "a stage has `uses` or `run`, not both"),
        ("inputs: {b: b}", "a cycle of inputs: b needs b"),
    ] {
        assert_eq!(complaint(&format!("{start}, b: {{run: x, {fields}}}}}")), expected);
    }
}

#[test]
fn a_cycle_is_spelled_out() {
    refuses(
        "
        stages:
          outside: {inputs: {x: a}, run: x}
          a: {inputs: {x: c}, run: x}
          b: {inputs: {x: a}, run: x}
          c: {inputs: {x: b}, run: x}",
        "
        pipeline.yaml:3:19: a cycle of inputs: a needs c needs b needs a
          3 |   a: {inputs: {x: c}, run: x}
            |                   ^",
    );
}
